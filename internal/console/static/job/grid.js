// The table of rows. Only those in sight are in the document.
/** @import {Entry} from "../data/snapshot.js" */
import { h, update } from "../lib/dom.js";
import { count, field, keyName, spanText, valueText } from "../lib/format.js";
import { badge } from "../lib/widgets.js";

const rowHeight = 36; // as in job.css
const inSight = 14;
const margin = 6;
const narrow = matchMedia("(max-width: 640px)");

/** @typedef {{title: string, cell: (entry: Entry) => string | HTMLElement, kind?: string}} Column */

/** @param {Spec} spec @param {string[]} names @returns {Column[]} */
function columnsOf(spec, names) {
  return [
    { title: keyName(spec) || "Key", cell: ({ label }) => label, kind: "key" },
    { title: spec.window ? "Window (UTC)" : "Time (UTC)", cell: ({ row }) => (narrow.matches ? spanText(row).replace(/\d{4}-/g, "") : spanText(row)) },
    { title: "Phase", cell: ({ row }) => badge(row.phase) },
    spec.window ? { title: "Events", cell: ({ row }) => count(row.count), kind: "number" } : { title: "IDs", cell: ({ row }) => row.ids?.join(", ") ?? "" },
    ...names.map((name) => ({
      title: name,
      kind: "number",
      cell: (/** @type {Entry} */ { row }) => (field(row.errors ?? {}, name) ? badge("bad", "failed") : valueText(field(row.values, name))),
    })),
  ];
}

/** @param {Spec} spec @param {(row: Row) => void} open */
export function rowGrid(spec, open) {
  /** @type {Entry[]} */
  let entries = [];
  /** @type {Column[]} */
  let columns = [];
  /** In characters. They only grow, so that columns hold still while scrolling. @type {number[]} */
  const widths = [];
  let active = 0;
  const head = h("div", { class: "row head", role: "row", "aria-rowindex": 1 });
  const body = h("div", { class: "rows", role: "rowgroup" });
  const element = h("div", { class: "card grid", role: "grid", tabindex: 0, "aria-label": "Rows, newest first. Enter explains one.", onscroll: draw }, head, body);

  /** @param {Entry} entry @param {number} index */
  function line(entry, index) {
    const cells = columns.map(({ cell, kind }, i) => {
      const content = cell(entry);
      widths[i] = Math.max(widths[i], typeof content === "string" ? Math.min(kind === "key" ? 28 : 64, content.length) : 8);
      return h("span", { role: "gridcell", class: kind }, content);
    });
    return h("div", { class: "row", role: "row", id: `row-${index}`, "aria-rowindex": index + 2, "aria-selected": String(index === active) }, cells);
  }
  function draw() {
    const first = Math.max(0, Math.min(Math.floor(element.scrollTop / rowHeight), entries.length - inSight) - margin);
    body.style.height = `${entries.length * rowHeight}px`;
    body.style.paddingTop = `${first * rowHeight}px`;
    update(body, entries.slice(first, first + inSight + 2 * margin).map((entry, i) => line(entry, first + i)));
    element.style.setProperty("--columns", columns.map((_, i) => `minmax(${widths[i] + 4}ch, ${widths[i] + 4}fr)`).join(" "));
    element.setAttribute("aria-activedescendant", `row-${active}`);
  }
  // On the press, since a live update may replace the row before the release.
  body.onpointerdown = (event) => {
    active = Math.min(entries.length - 1, Math.floor((event.clientY - body.getBoundingClientRect().top) / rowHeight));
    if (event.pointerType === "mouse") body.setPointerCapture(event.pointerId);
  };
  body.onclick = () => {
    draw();
    open(entries[active].row);
  };
  element.onkeydown = (event) => {
    const move = { ArrowDown: 1, ArrowUp: -1, PageDown: inSight - 2, PageUp: 2 - inSight, Home: -Infinity, End: Infinity, Enter: 0 }[event.key];
    if (move === undefined) return;
    event.preventDefault();
    active = Math.max(0, Math.min(entries.length - 1, active + move));
    element.scrollTop = Math.min(active * rowHeight, Math.max(element.scrollTop, (active + 2) * rowHeight - element.clientHeight));
    draw();
    if (move === 0) open(entries[active].row);
  };
  return {
    element,
    /** @param {Entry[]} next @param {string[]} names */
    show(next, names) {
      const id = entries[active]?.id;
      const moved = next.findIndex((entry) => entry.id === id);
      active = moved >= 0 ? moved : Math.min(active, next.length - 1);
      entries = next;
      columns = columnsOf(spec, names);
      columns.forEach(({ title }, i) => (widths[i] = Math.max(widths[i] ?? 0, Math.min(28, title.length))));
      update(head, columns.map(({ title, kind }) => h("span", { role: "columnheader", class: kind }, title)));
      element.ariaRowCount = String(entries.length + 1);
      draw();
    },
  };
}
