// Creates a job from one of the examples. An example's events go only into a new job with the example's own spec.
/** @import {Example} from "../data/examples.js" */
import { jobAddress } from "../data/address.js";
import { readText } from "../data/api.js";
import { createExample, examples } from "../data/examples.js";
import { freeName } from "../data/jobs.js";
import { modal } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { action, card, hint, labelled, listing, textInput } from "../lib/widgets.js";

/** @param {Example} example */
async function offer(example) {
  const [free, spec] = await Promise.all([freeName(example.name), readText(`console/${example.spec}`)]);
  const errors = h("div");
  const name = textInput("name", free);
  async function create() {
    const job = name.value.trim();
    await createExample(job, example);
    location.hash = jobAddress(job);
  }
  modal("editor", example.title, h("form", { class: "stack" },
    hint(example.about), labelled("Name", name), listing(spec), errors, h("div", {}, action("Create the example", errors, create, "primary"))));
}

export function exampleList() {
  const errors = h("div");
  /** @param {Example} example */
  function choice(example) {
    const opening = action("", errors, () => offer(example), "choice");
    opening.append(h("strong", {}, example.title), h("span", { class: "muted" }, example.about));
    return opening;
  }
  return card("Or try an example", errors, h("div", { class: "choices" }, examples.map(choice)));
}
