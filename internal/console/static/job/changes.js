// Shows changes to rows and events.
/** @import {Child} from "../lib/dom.js" */
import { rowAddress } from "../data/address.js";
import { fill, h } from "../lib/dom.js";
import { count, field, keyText, plural, shortText, stampText } from "../lib/format.js";
import { stringify } from "../lib/json.js";
import { spanText } from "../lib/time.js";
import { badge, button, hint } from "../lib/widgets.js";

/**
 * Lists fields, with the old value beside each that differs.
 * @param {Fields} before
 * @param {Fields} after
 */
export function fieldList(before, after = before) {
  const names = new Set([...Object.keys(after), ...Object.keys(before)]);
  return h("span", { class: "values" }, [...names].map((name) => {
    const was = field(before, name);
    const now = field(after, name);
    const shown = stringify(was) === stringify(now) ? shortText(now) : [h("del", {}, shortText(was)), " → ", h("ins", {}, shortText(now))];
    return h("span", {}, h("i", {}, name), " ", shown);
  }));
}

/**
 * @param {Row} before
 * @param {Row} after
 */
export function valueList(before, after) {
  const list = fieldList(before.values, after.values);
  if (!after.ids) list.prepend(...fieldList({ events: before.count }, { events: after.count }).children);
  return list;
}

/** @param {Change} change */
export const rowOf = (change) => /** @type {Row} */ (change.after ?? change.before);

/** @param {RowName} row */
export const rowTitle = (row) => [h("strong", {}, keyText(row.key)), " ", spanText(row)];

/** @param {RowName} row */
export const rowLink = (row) => h("a", { href: rowAddress(row) }, rowTitle(row));

/** @typedef {(id: string) => void} OpenEvent */

/**
 * Lists the events that caused a change: the first few, and more on request.
 * @param {string[]} ids
 * @param {OpenEvent} [open]
 */
function causeList(ids, open) {
  const list = h("span", { class: "causes" });
  /** @param {number} shown */
  function show(shown) {
    const items = ids.slice(0, shown).map((id) => (open ? button(id, () => open(id), "link") : h("span", {}, id)));
    const more = ids.length > shown && button(`and ${count(ids.length - shown)} more`, () => showMore(shown), "link more");
    fill(list, "caused by ", items, more);
  }
  /** @param {number} shown */
  function showMore(shown) {
    show(shown + 200);
    list.querySelectorAll("button")[shown]?.focus();
  }
  show(4);
  return list;
}

/**
 * @param {Change} change
 * @param {{isLinked?: boolean, openEvent?: OpenEvent, related?: Child}} options
 */
export function changeItem(change, { isLinked, openEvent, related } = {}) {
  const { version, op, before, cause } = change;
  const row = rowOf(change);
  const stamp = [version && `v${count(version)}`, stampText(change)].filter(Boolean).join(" · ");
  return h("li", { class: "change" }, badge(op),
    h("div", {},
      h("p", { class: "tags" },
        isLinked ? rowLink(row) : h("span", {}, rowTitle(row)),
        before && before.phase !== row.phase && [badge(before.phase), "→"],
        badge(row.phase)),
      valueList(before ?? row, row),
      h("p", { class: "stamp" }, stamp && h("span", {}, stamp), cause.length > 0 && causeList(cause, openEvent)),
      related));
}

/**
 * Lists the changes that a preview has found.
 * @param {Change[]} changes
 * @param {number} total how many there are, of which these are the first
 */
export function changeList(changes, total) {
  return [
    story(changes) && h("p", { class: "story" }, story(changes)),
    h("ol", { class: "list", tabindex: 0, "aria-label": "Rows before and after" }, changes.map((change) => changeItem(change))),
    total > changes.length && hint(`And ${plural(total - changes.length, "more row")}.`),
  ];
}

/**
 * Says so if some changes have merged or split a session.
 * @param {Change[]} changes
 */
export function story(changes) {
  const inserts = changes.filter((change) => change.op === "insert");
  const deletes = changes.filter((change) => change.op === "delete");
  for (const [wholes, others] of [[inserts, deletes], [deletes, inserts]]) {
    for (const whole of wholes) {
      const { key, start, end } = rowOf(whole);
      const parts = others.map(rowOf).filter((part) => keyText(part.key) === keyText(key) && part.start >= start && part.end <= end);
      if (parts.length < 2 || parts[0].end > parts[1].start || parts[0].ids) continue;
      const what = whole.after ? `${parts.length} sessions merged into one` : `a session split into ${parts.length}`;
      return `${keyText(key)}: ${what}${whole.cause.length === 1 ? `, by ${whole.cause[0]}` : ""}`;
    }
  }
  return "";
}
