// One event: how it is now, and who has changed it, when and why.
/** @import {JobWatch} from "../data/watch.js" */
import { jobAddress } from "../data/address.js";
import { call } from "../data/api.js";
import { locateEvent, takesWrites } from "../data/spec.js";
import { correct, retract } from "../edit/correct.js";
import { fieldList } from "../job/changes.js";
import { modal } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { count, stampText } from "../lib/format.js";
import { PagedList } from "../lib/list.js";
import { clock, timeText } from "../lib/time.js";
import { badge, hint } from "../lib/widgets.js";

/**
 * @param {{change: EventChange, earlier: Fields | null | undefined}} item
 */
function versionItem({ change, earlier }) {
  const { version, event } = change;
  const what = earlier ? badge("update", "replaced") : badge("insert", "put");
  return h("li", { class: "version" },
    h("p", { class: "tags" }, event ? what : badge("delete", "retracted"), h("span", { class: "muted" }, [`v${count(version)}`, stampText(change)].filter(Boolean).join(" · "))),
    event && fieldList(earlier ?? event, event));
}

/**
 * Opens the history of an event, which may have been retracted.
 * @param {JobWatch} watch
 * @param {string} id
 */
export function showEvent(watch, id) {
  /** The last version of the event before each page, by that page's cursor. @type {Map<string | undefined, Fields | null | undefined>} */
  const before = new Map();
  const list = new PagedList({
    async read(cursor) {
      if (/^\.\.?$/.test(id)) throw new Error(`A browser cannot put the ID “${id}” in an address. The command line can show its versions.`);
      /** @type {{history: EventChange[], next?: string}} */
      const { history, next } = await call(`${watch.path}/events/${encodeURIComponent(id)}/history`, { query: { limit: 200, cursor } });
      if (next) before.set(next, history.at(-1)?.event);
      return { items: history.map((change, i) => ({ change, earlier: i ? history[i - 1].event : before.get(cursor) })), next };
    },
    build: versionItem,
    none: "No versions are kept.",
    more: "Show later versions",
  });
  modal("versions", `Versions of ${id}`, hint(`Oldest first. Times are in ${clock.zone}.`), list.element);
  list.reload();
}

/**
 * How a row's events may be changed. `version` gives the one at which the events that are listed were read.
 * @typedef {{isFinal: boolean, version: () => number}} Editing
 */

/**
 * @param {JobWatch} watch
 * @param {Job} job
 * @param {StoredEvent} event
 * @param {Editing | undefined} editing
 */
export function eventItem(watch, job, event, editing) {
  const { input } = locateEvent(job.spec, event.id);
  /**
   * @param {string} text
   * @param {() => void} onclick
   */
  const control = (text, onclick) => h("button", { class: "small", "aria-label": `${text} ${event.id}`, onclick }, text);
  const edits = editing && takesWrites(input) && !event.sealed && [
    control(editing.isFinal ? "Restate" : "Correct", () => correct({ watch, job, event, isFinal: editing.isFinal, since: editing.version() })),
    control("Retract", () => retract({ watch, job, event, isFinal: editing.isFinal, since: editing.version() })),
  ];
  return h("li", { class: "event" },
    h("div", { class: "tags" },
      h("strong", {}, event.id),
      h("span", { class: "muted" }, timeText(event.time)),
      event.sealed && badge("final", "sealed"),
      h("span", { class: "actions end" },
        control("Versions", () => showEvent(watch, event.id)),
        edits,
        input.from && h("a", { href: jobAddress(input.from) }, `Correct it in ${input.from}`),
        input.source?.type === "postgres" && h("span", { class: "muted" }, "Correct it in its table"))),
    fieldList(event.event));
}
