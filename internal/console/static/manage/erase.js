// Erases events, after counting them.
/** @import {Context} from "../job/page.js" */
import { call, changing } from "../data/api.js";
import { inputsOf, keyOfInput } from "../data/spec.js";
import { confirmation, modal } from "../lib/dialog.js";
import { fill, h } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { action, labelled, textInput } from "../lib/widgets.js";
import { keyInputs } from "../rows/filters.js";
import { followTask } from "./task.js";

/**
 * Names each part of the key by its fields in all inputs, since an erasure applies to them all. A join that regroups takes no key.
 * @param {Spec} spec
 */
function keyLabels(spec) {
  const keys = spec.join?.key ? [] : inputsOf(spec).map(([, input]) => keyOfInput(input));
  return (keys[0] ?? []).map((_, part) => [...new Set(keys.map((key) => key[part]))].join(" or "));
}

/** @param {Context} context */
export function erase({ watch, job }) {
  const key = keyInputs(keyLabels(job.spec), []);
  const where = textInput("where", "", "email == 'ada@example.com'");
  const reason = textInput("reason");
  const errors = h("div");
  const result = h("div", { class: "preview", tabindex: -1 });
  const read = () => ({
    method: "POST",
    query: { reason: reason.value.trim() },
    body: JSON.stringify({ key: key.read().length ? key.read() : undefined, where: where.value.trim() || undefined }),
  });

  async function preview() {
    const erasure = read();
    if (erasure.body === "{}") throw new Error("Say which events to erase, by their key or by an expression.");
    if (!erasure.query.reason) throw new Error("Give a reason. It is all that remains of the erasure, so keep personal data out of it.");
    /** @type {{events: number}} */
    const { events } = await call(`${watch.path}/erase`, { ...erasure, query: { ...erasure.query, dry_run: true } });
    if (JSON.stringify(read()) !== JSON.stringify(erasure)) return;
    const failure = h("div");
    const confirmed = confirmation("These events go from all rows, final ones too, from all history, and from the jobs that read this one. So do earlier versions and refused lines that match, and matching events that arrive before the erasure has run.", job.name);
    async function send() {
      confirmed.check();
      await watch.checkSame();
      await changing(call(`${watch.path}/erase`, erasure), "Details lists the erasure if it has run.");
      dialog.close();
      followTask(watch);
    }
    fill(result, h("form", { class: "stack" },
      h("h3", {}, `This erases ${plural(events, "event")}`), confirmed.element, failure, h("div", {}, action("Erase", failure, send, "danger"))));
    result.focus();
  }
  const dialog = modal("editor", `Erase from ${job.name}`,
    h("form", { class: "stack", oninput: () => fill(result) },
      h("div", { class: "fields" }, key.fields), labelled("Only events where", where), labelled("Reason", reason), errors, h("div", {}, action("Count the events", errors, preview))),
    result);
}
