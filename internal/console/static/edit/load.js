// Loads a file of events into a job, as one commit.
/** @import {JobWatch} from "../data/watch.js" */
import { writableInputs } from "../data/spec.js";
import { h } from "../lib/dom.js";
import { Picked, picker } from "../lib/picker.js";
import { checkable } from "../lib/widgets.js";
import { inputChoice } from "./inputs.js";
import { writeDialog } from "./write.js";

/** Asks whether a line that cannot be read fails the whole file. */
export function skipChoice() {
  const box = h("input", { type: "checkbox", name: "skip" });
  return { field: checkable("Skip lines that cannot be read", box), read: () => (box.checked ? "skip" : undefined) };
}

/** @param {JobWatch} watch */
export function loadEvents(watch) {
  const { job } = watch;
  if (!job) return;
  const picked = new Picked();
  const input = inputChoice(writableInputs(job.spec));
  const skip = skipChoice();
  writeDialog(watch, job, {
    title: `Load events into ${job.name}`,
    fields: [input.field, picker(picked), skip.field],
    async prepare() {
      if (!picked.data) throw new Error("Choose a file, or paste its text.");
      return { route: "events", body: picked.data, query: { input: input.read(), on_invalid: skip.read() } };
    },
    restates: false,
  });
}
