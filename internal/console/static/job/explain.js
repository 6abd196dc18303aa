// Explains a row: the events in it, and how it came to be.
/** @import {Context} from "./page.js" */
import { call, hasStatus, jobPath } from "../data/api.js";
import { identity } from "../data/snapshot.js";
import { paced } from "../lib/async.js";
import { fill, h } from "../lib/dom.js";
import { count, keyText, spanText, timeText, valueText } from "../lib/format.js";
import { stringify } from "../lib/json.js";
import { badge, modal, pagedList, stat } from "../lib/widgets.js";
import { changeItem, fieldList } from "./changes.js";
import { correct, inputOf, retract } from "./edit.js";

const limit = 50;

/** @param {Job} job @param {StoredEvent} event @param {() => void} done */
function eventItem(job, event, done) {
  const { from } = inputOf(job, event).spec;
  const versions = h("div");
  const showVersions = () => fill(versions, !versions.firstChild && pagedList(async (cursor) => {
    const { history, next } = await call(`${jobPath(job.name)}/events/${encodeURIComponent(event.id)}/history`, { query: { limit, cursor } });
    return { next, items: history.map((/** @type {{version: number, event: Fields | null}} */ each, /** @type {number} */ i) =>
      h("li", { class: "tags" }, badge("final", `v${each.version}`), each.event ? fieldList(history[i - 1]?.event ?? each.event, each.event) : "retracted")) };
  }, "No versions are kept."));
  const button = (/** @type {string} */ text, /** @type {() => void} */ onclick) => h("button", { class: "small", "aria-label": `${text} ${event.id}`, onclick }, text);
  return h("li", { class: "event" },
    h("div", { class: "tags" }, h("strong", {}, event.id), h("span", { class: "muted" }, timeText(event.time)), event.sealed && badge("final", "sealed"),
      h("span", { class: "actions" }, button("Versions", showVersions),
        from ? h("a", { href: `#/jobs/${from}` }, `Correct it in ${from}`)
        : !event.sealed && [button("Correct", () => correct(job, event, done)), button("Retract", () => retract(job, event, done))])),
    fieldList(event.event), versions);
}

/** @param {Row | undefined} row */
function summary(row) {
  if (!row) return h("p", { class: "notice" }, "This row no longer exists. Its history says what took its place.");
  return [
    h("dl", { class: "card stats compact" }, stat("Phase", badge(row.phase)), stat("Events", count(row.count)),
      !row.ids && Object.entries(row.values).map(([name, value]) => stat(name, valueText(value)))),
    Object.entries(row.errors ?? {}).map(([name, why]) => h("p", { class: "notice bad" }, `${name} failed: ${why}`)),
  ];
}

/** @param {Context} context @param {Row} row */
export function explain({ job, replica }, row) {
  const { key, start, end, ids } = row;
  const read = (/** @type {string} */ route, /** @type {string | undefined} */ cursor) =>
    call(`${jobPath(job.name)}/${route}`, { query: { key, start, end, limit, cursor } });
  const head = h("div", { class: "stack" }, summary(row));
  const stale = h("div");
  const lists = h("div", { class: "stack", tabindex: -1 });

  /** @param {string} [cursor] */
  async function events(cursor) {
    /** @type {{events: StoredEvent[], next?: string}} */
    const page = await read("members", cursor).catch((error) => (hasStatus(error, 404) ? { events: [] } : Promise.reject(error)));
    return { next: page.next, items: page.events.filter(({ id }) => !ids || ids.includes(id)).map((event) => eventItem(job, event, refresh)) };
  }
  /** @param {string} [cursor] */
  async function history(cursor) {
    /** @type {{changes: Change[], next?: string}} */
    const page = await read("history", cursor);
    return { next: page.next, items: page.changes.filter((c) => !ids || (c.after ?? c.before)?.ids?.[0] === ids[0]).map((change) => changeItem(change)) };
  }
  // The lists hold still while someone reads them, but for that person's own changes.
  let expected = false;
  function load() {
    fill(stale);
    fill(lists, h("h3", {}, "Events"), pagedList(events, "None."),
      h("h3", {}, "History"), pagedList(history, `The changelog has no change to this row. The job emits ${job.spec.emit ?? "all"} rows.`));
  }
  function refresh() {
    expected = true;
    load();
    lists.focus({ preventScroll: true });
  }
  const dialog = modal("drawer", `${keyText(key)} · ${spanText(row)}`, head, stale, lists);
  const closed = new AbortController();
  dialog.addEventListener("close", () => closed.abort());
  const id = identity(row);
  const current = () => replica.entries().find((entry) => entry.id === id)?.row;
  let shown = stringify(current());
  replica.changed.listen(paced(() => {
    const now = current();
    if (stringify(now) === shown) return;
    shown = stringify(now);
    fill(head, summary(now));
    if (!expected) fill(stale, h("p", { class: "notice" }, "The row has changed. ", h("button", { class: "link", onclick: load }, "Read its events again")));
    expected = false;
  }, 300), closed.signal);
  load();
}
