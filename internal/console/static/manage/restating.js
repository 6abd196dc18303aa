/** @import {JobWatch} from "../data/watch.js" */
import { call, changing } from "../data/api.js";
import { modal } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { action, hint, toast } from "../lib/widgets.js";

/**
 * Sets `restate` in a job's spec.
 * @param {JobWatch} watch
 */
export function allowRestating(watch) {
  const errors = h("div");
  async function send() {
    await watch.checkSame();
    await changing(call(watch.path, { method: "PATCH", body: JSON.stringify({ restate: true }) }), "It is safe to try again.");
    dialog.close();
    toast("Restatements are being allowed");
    watch.noteWrite();
  }
  const dialog = modal("", "Allow restatements", h("form", { class: "stack" },
    h("p", {}, "A write that asks to, and gives a reason, may then change final rows. No row changes now."),
    hint("The job keeps all its events ready for that, which takes more memory and disk. If it has final rows, getting there is a task, whose progress shows on its page."),
    errors,
    h("div", {}, action("Allow restatements", errors, send, "primary"))));
}
