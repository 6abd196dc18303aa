// The progress of a migration or an erasure.
/** @import {JobWatch} from "../data/watch.js" */
import { call, changing } from "../data/api.js";
import { may } from "../data/session.js";
import { fill, h, update } from "../lib/dom.js";
import { plain } from "../lib/format.js";
import { action, button, notice, problem, progress } from "../lib/widgets.js";

/** The jobs whose last task a person has started or seen running, and has not dismissed. @type {Set<string>} */
const followed = new Set();

/**
 * Has a job's page show how the task that has just been started ends.
 * @param {JobWatch} watch
 */
export function followTask(watch) {
  followed.add(watch.name);
  watch.noteWrite();
  scrollTo(0, 0);
}

/**
 * @param {JobWatch} watch
 * @param {AbortSignal} signal
 */
export function taskBar(watch, signal) {
  const errors = h("div");
  const state = h("div", { role: "status" });
  const cancel = action("Cancel the task", errors, () => changing(call(`${watch.path}/task`, { method: "DELETE" }), "Its state will show here."), "small");
  const dismiss = button("Dismiss", forget, "small");
  const element = h("section", { class: "card padded task", "aria-label": "Task" }, state, cancel, dismiss, errors);
  function forget() {
    followed.delete(watch.name);
    fill(errors);
    draw();
  }
  function draw() {
    const task = watch.job?.task;
    const isRunning = task?.state === "running";
    if (isRunning) followed.add(watch.name);
    element.hidden = !task || !followed.has(watch.name);
    cancel.hidden = !isRunning || !may("admin");
    dismiss.hidden = isRunning;
    if (!task) return;
    const name = task.kind === "erase" ? "erasure" : "migration";
    const detail = plain(task.detail);
    if (isRunning) update(state, progress(`The ${name} is running. ${detail}`, task.done, task.total));
    else update(state, task.state === "done" ? notice(`The ${name} is done: ${detail}`) : problem(`The ${name} has failed, and changed nothing: ${detail}`));
  }
  watch.changed.listen(draw, signal);
  draw();
  return element;
}
