/** @import {Example} from "../data/examples.js" */
import { readText } from "../data/api.js";
import { create, examples } from "../data/examples.js";
import { jobs } from "../data/jobs.js";
import { fill, h } from "../lib/dom.js";
import { action, problem } from "../lib/widgets.js";

/** @param {string} wanted */
export function freeName(wanted) {
  const taken = new Set([...jobs.all, ...jobs.unavailable].map((job) => job.name));
  let name = wanted;
  for (let n = 2; taken.has(name); n++) name = `${wanted}-${n}`;
  return name;
}

export function createView() {
  const errors = h("div");
  const name = h("input", { name: "name", required: true, pattern: "[A-Za-z0-9][A-Za-z0-9_.\\-]{0,63}", autocapitalize: "off",
    title: "Up to 64 letters, digits, _, . or -, starting with a letter or digit" });
  const spec = h("textarea", { name: "spec", rows: 17, required: true, spellcheck: "false", wrap: "off" });
  const seed = h("input", { type: "checkbox", checked: true });
  let chosen = examples[0];

  /** @param {Example} example */
  async function choose(example) {
    chosen = example;
    name.value = freeName(example.name);
    spec.value = "";
    const text = await readText(`console/${example.spec}`).catch((error) => fill(errors, problem(error)));
    if (chosen === example) spec.value = text ?? "";
  }
  async function submit() {
    if (!name.reportValidity() || !spec.reportValidity()) return;
    await create(name.value, spec.value, seed.checked ? chosen : undefined);
    location.hash = `#/jobs/${name.value}`;
  }
  choose(chosen);
  return h("div", { class: "stack" },
    h("header", { class: "heading" }, h("div", {}, h("h1", {}, "New job"), h("p", { class: "muted" }, "Start from an example, and change its spec as you like."))),
    h("form", { class: "create" },
      h("div", { class: "stack", role: "radiogroup", "aria-label": "Example" }, examples.map((example) =>
        h("label", { class: "card choice" },
          h("input", { type: "radio", name: "example", value: example.name, checked: example === chosen, onchange: () => choose(example) }),
          h("strong", {}, example.title), h("span", { class: "muted" }, example.about)))),
      h("div", { class: "card padded stack" },
        h("label", { class: "field" }, "Name", name),
        h("label", { class: "field" }, "Spec", spec),
        errors,
        h("div", { class: "actions" }, action("Create job", errors, submit, "primary"), h("label", {}, seed, " Send the example’s events")))));
}
