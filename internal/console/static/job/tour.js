/** @import {Replica} from "../data/replica.js" */
import { examples, origin, send } from "../data/examples.js";
import { jobs } from "../data/jobs.js";
import { h } from "../lib/dom.js";
import { receiptText } from "../lib/format.js";
import { action, toast } from "../lib/widgets.js";

let pending = "";

/** Has the job's page take the example's first step by itself. @param {string} job */
export function playOnArrival(job) {
  pending = job;
}

/** The next steps of the example that a job was created from. @param {Replica} replica @param {AbortSignal} signal */
export function tourBar(replica, signal) {
  const example = examples.find(({ name }) => name === origin(replica.name).get());
  if (!example) return undefined;
  const errors = h("div");
  const buttons = example.steps.map((step, i) => action(step.label, errors, async () => {
    const receipt = await send(replica.name, step);
    toast(`Version ${receipt.version}: ${receiptText(receipt)}`);
    buttons.forEach((button, j) => button.classList.toggle("primary", j === (i + 1) % buttons.length));
    jobs.refresh();
  }, i ? "" : "primary"));
  replica.changed.listen(() => {
    if (pending !== replica.name || !replica.loaded) return;
    pending = "";
    setTimeout(() => signal.aborted || buttons[0].click(), 1200);
  }, signal);
  function dismiss() {
    origin(replica.name).set("");
    bar.remove();
  }
  const bar = h("section", { class: "tour", "aria-label": "Example" },
    h("p", {}, example.about), buttons, h("button", { class: "quiet", "aria-label": "Hide the example’s steps", onclick: dismiss }, "✕"), errors);
  return bar;
}
