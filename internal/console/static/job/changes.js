// Shows changes to rows and events.
import { h } from "../lib/dom.js";
import { count, field, keyText, spanText, valueText } from "../lib/format.js";
import { stringify } from "../lib/json.js";
import { badge } from "../lib/widgets.js";

/** Fields, with the old value beside each that differs. @param {Fields} before @param {Fields} after */
export function fieldList(before, after = before) {
  const short = (/** @type {unknown} */ value) => (typeof value === "string" && value.length > 500 ? `${value.slice(0, 500)}…` : valueText(value));
  return h("span", { class: "values" }, [...new Set([...Object.keys(after), ...Object.keys(before)])].map((name) => {
    const [was, now] = [field(before, name), field(after, name)];
    return h("span", {}, h("i", {}, name), " ", stringify(was) === stringify(now) ? short(now) : [h("del", {}, short(was)), " → ", h("ins", {}, short(now))]);
  }));
}

/** @param {Row} before @param {Row} after */
export function valueList(before, after) {
  const list = fieldList(before.values, after.values);
  if (!after.ids) list.prepend(...fieldList({ events: before.count }, { events: after.count }).children);
  return list;
}

/** @param {string[]} ids */
const causeText = (ids) => ids.slice(0, 4).join(", ") + (ids.length > 4 ? ` and ${count(ids.length - 4)} more` : "");

/** @param {Change} change @param {(row: Row) => void} [open] */
export function changeItem({ version, op, before, after, cause }, open) {
  const row = /** @type {Row} */ (after ?? before);
  const title = [h("strong", {}, keyText(row.key)), " ", spanText(row)];
  return h("li", { class: "change" }, badge(op),
    h("div", {},
      h("p", { class: "tags" },
        open && after ? h("button", { class: "link", onclick: () => open(row) }, title) : h("span", {}, title),
        before && before.phase !== row.phase && [badge(before.phase), "→"], badge(row.phase)),
      valueList(before ?? row, row)),
    h("small", { class: "muted" }, version && `v${version} · `, cause.length ? `by ${causeText(cause)}` : "by the watermark"));
}

/** Says so if the changes merged or split a session. @param {{changes: Change[]}} commit */
export function story({ changes }) {
  const rows = (/** @type {string} */ op) => changes.filter((change) => change.op === op).slice(0, 50);
  const rowOf = (/** @type {Change} */ change) => /** @type {Row} */ (change.after ?? change.before);
  for (const [ones, manys] of [[rows("insert"), rows("delete")], [rows("delete"), rows("insert")]]) {
    for (const one of ones) {
      const { key, start, end } = rowOf(one);
      const parts = manys.map(rowOf).filter((part) => keyText(part.key) === keyText(key) && part.start >= start && part.end <= end);
      if (parts.length < 2 || parts[0].end > parts[1].start || parts[0].ids) continue;
      return `${keyText(key)}: ${one.after ? `${parts.length} sessions merged into one` : `a session split into ${parts.length}`}, by ${causeText(one.cause)}`;
    }
  }
  return "";
}
