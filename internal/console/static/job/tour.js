/** @import {JobWatch} from "../data/watch.js" */
import { changing } from "../data/api.js";
import { examples, origin, send } from "../data/examples.js";
import { may } from "../data/session.js";
import { h } from "../lib/dom.js";
import { action } from "../lib/widgets.js";
import { announce } from "./receipt.js";

let pending = "";

/**
 * Has the job's page take the example's first step by itself.
 * @param {string} job
 */
export function playOnArrival(job) {
  pending = job;
}

/**
 * Offers the next steps of the example that this very job was created from, if it was.
 * @param {JobWatch} watch
 * @param {AbortSignal} signal
 */
export function tourBar(watch, signal) {
  const source = origin(watch.name, watch.incarnation);
  const example = examples.find(({ name }) => name === source.get());
  if (!example || !may("write")) return undefined;
  const errors = h("div");
  const buttons = example.steps.map((step, i) => action(step.label, errors, async () => {
    await watch.checkSame();
    announce(watch.name, await changing(send(watch.name, step), "It is safe to try again."), step.route === "watermark");
    buttons.forEach((each, j) => each.classList.toggle("primary", j === (i + 1) % buttons.length));
    watch.noteWrite();
  }, i ? "" : "primary"));
  if (pending === watch.name) setTimeout(() => signal.aborted || buttons[0].click(), 1500);
  pending = "";
  function dismiss() {
    source.set("");
    bar.remove();
  }
  const bar = h("section", { class: "tour", "aria-label": "Example" },
    h("p", {}, example.about), buttons, h("button", { class: "quiet", "aria-label": "Hide the example’s steps", onclick: dismiss }, "✕"), errors);
  return bar;
}
