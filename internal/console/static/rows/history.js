// How a row came to be.
/** @import {JobWatch} from "../data/watch.js" */
import { identity } from "../data/address.js";
import { call } from "../data/api.js";
import { changeItem, rowLink, rowOf, valueList } from "../job/changes.js";
import { h } from "../lib/dom.js";
import { PagedList } from "../lib/list.js";
import { checkable, hint, labelled, textInput } from "../lib/widgets.js";
import { showEvent } from "./event.js";
import { changesOf } from "./read.js";

/** A change to the row, with the rows that it took the place of, or that took its place. @typedef {{change: Change, related: Row[]}} Step */

/**
 * Finds the rows that a session was made of or turned into. Its bounds are part of its name, so a change of those deletes
 * one row and inserts another.
 * @param {JobWatch} watch
 * @param {Change} change
 */
async function relatedRows(watch, change) {
  const { key, start, end } = rowOf(change);
  const others = await changesOf(watch, change.version ?? 0, key, 1000);
  const opposite = change.op === "insert" ? "delete" : "insert";
  return others.filter((other) => other.op === opposite).map(rowOf).filter((row) => row.start < end && row.end > start);
}

/**
 * @param {JobWatch} watch
 * @param {Step} step
 */
function stepItem(watch, { change, related }) {
  const words = change.op === "insert" ? "Took the place of " : "Its place was taken by ";
  const relatedList = related.map((row) => h("div", { class: "related" }, h("p", {}, words, rowLink(row)), valueList(row, row)));
  return changeItem(change, { openEvent: (id) => showEvent(watch, id), related: relatedList });
}

/**
 * @param {Change} change
 * @param {string} text
 */
const mentions = ({ cause, by, reason }, text) => [...cause, by ?? "", reason ?? ""].some((part) => part.toLowerCase().includes(text));

/**
 * Returns a row's history with its filters. `reload` reads it up to a version, or up to the latest for undefined.
 * @param {JobWatch} watch
 * @param {Job} job
 * @param {RowName} row
 */
export function rowHistory(watch, job, row) {
  const { key, start, end } = row;
  const search = textInput("history", "", "ID, token or reason");
  const onlyRestated = h("input", { type: "checkbox", name: "restated" });
  /** @type {number | undefined} */
  let through;
  /** @param {Change} change */
  const isWanted = (change) =>
    identity(rowOf(change)) === identity(row) && mentions(change, search.value.trim().toLowerCase()) && (!onlyRestated.checked || change.restated);

  /** @param {string} [cursor] */
  async function read(cursor) {
    /** @type {Change[]} */
    const changes = [];
    for (let requests = 0; requests < 20 && changes.length < 20 && (cursor || !requests); requests++) {
      /** @type {{changes: Change[], next?: string}} */
      const page = await call(`${watch.path}/history`, { query: { key, start, end, as_of: through, newest_first: true, limit: requests ? 500 : 50, cursor } });
      changes.push(...page.changes.filter(isWanted));
      cursor = page.next;
    }
    const hasRelated = (/** @type {Change} */ change) => job.spec.window?.type === "session" && change.op !== "update";
    const items = await Promise.all(changes.map(async (change) => ({ change, related: hasRelated(change) ? await relatedRows(watch, change) : [] })));
    return { items, next: cursor };
  }
  const list = new PagedList({
    read,
    build: (/** @type {Step} */ step) => stepItem(watch, step),
    none: hint(`The changelog has no such change to this row. The job emits ${job.spec.emit ?? "all"} rows.`),
    more: "Show earlier changes",
  });
  const filters = h("div", { class: "filters", oninput: () => list.reload() }, labelled("Only changes with", search), checkable("Only restatements", onlyRestated));
  return {
    element: h("div", { class: "stack history" }, h("h3", {}, "History, newest first"), filters, list.element),
    /** @param {number | undefined} version */
    reload(version) {
      through = version;
      return list.reload();
    },
  };
}
