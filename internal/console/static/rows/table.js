// The table of rows.
/** @import {Child} from "../lib/dom.js" */
import { identity, rowAddress } from "../data/address.js";
import { keyFields } from "../data/spec.js";
import { h, sync, update } from "../lib/dom.js";
import { count, field, keyText, plural, shortText } from "../lib/format.js";
import { stringify } from "../lib/json.js";
import { clock, spanText } from "../lib/time.js";
import { badge } from "../lib/widgets.js";

/** @typedef {{title: string, kind: string, cell: (row: Row) => Child}} TableColumn */

/**
 * Returns the names of the aggregates or, with no window, of the rows' first fields.
 * @param {Spec} spec
 * @param {Row[]} rows
 */
export function valueNames(spec, rows) {
  if (spec.window) return Object.keys(spec.aggregates ?? {});
  return [...new Set(rows.slice(0, 200).flatMap((row) => Object.keys(row.values)))].slice(0, 24);
}

/**
 * @param {Spec} spec
 * @param {Row[]} rows
 * @returns {TableColumn[]}
 */
function columnsOf(spec, rows) {
  /** @type {(name: string) => TableColumn} */
  const valueColumn = (name) => ({
    title: name,
    kind: spec.window ? "number" : "value",
    cell: (row) => (field(row.errors ?? {}, name) ? badge("bad", "failed") : shortText(field(row.values, name), 200)),
  });
  const names = valueNames(spec, rows);
  const leftOut = (/** @type {Row} */ row) => Object.keys(row.values).filter((name) => !names.includes(name)).length;
  /** @type {TableColumn} */
  const rest = { title: "Not shown", kind: "value", cell: (row) => leftOut(row) > 0 && plural(leftOut(row), "field") };
  return [
    { title: keyFields(spec).join(" / ") || "Key", kind: "key", cell: (row) => keyText(row.key) },
    { title: `${spec.window ? "Window" : "Time"} (${clock.zone})`, kind: "span", cell: spanText },
    { title: "Phase", kind: "phase", cell: (row) => badge(row.phase) },
    spec.window ? { title: "Events", kind: "number", cell: (row) => count(row.count) } : { title: "IDs", kind: "value", cell: (row) => row.ids?.join(", ") },
    ...names.map(valueColumn),
    ...(rows.some(leftOut) ? [rest] : []),
  ];
}

/** @type {Record<string, number | undefined>} */
const moves = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10, Home: -Infinity, End: Infinity };

/** A table whose lines stay in the document when their values change, so that the focus does too. */
export class RowTable {
  #head = h("tr");
  #body = h("tbody");
  /** What each line shows, as JSON. @type {WeakMap<Element, string>} */
  #shown = new WeakMap();
  #isLinked;
  element = h("div", { class: "card grid" }, h("table", {}, h("thead", {}, this.#head), this.#body));

  /** @param {boolean} isLinked whether each row opens */
  constructor(isLinked) {
    this.#isLinked = isLinked;
    this.element.classList.toggle("linked", isLinked);
    this.element.tabIndex = isLinked ? -1 : 0;
    this.#body.onkeydown = (event) => this.#move(event);
    this.#body.onclick = (event) => this.#open(event);
    this.#body.addEventListener("focusin", (event) => this.#makeTabStop(event.target));
  }

  /** Reports whether someone seems to be reading the table, who would be thrown if its rows moved. */
  get isBeingRead() {
    return this.element.matches(":hover, :focus-within") || this.element.scrollTop > 0 || Boolean(document.querySelector("dialog.drawer"));
  }

  /**
   * @param {Spec} spec
   * @param {Row[]} rows
   */
  show(spec, rows) {
    const columns = columnsOf(spec, rows);
    const titles = columns.map((column) => column.title);
    update(this.#head, columns.map(({ title, kind }) => h("th", { class: kind, scope: "col" }, title)));
    sync(this.#body, rows, identity, (row) => this.#newLine(row));
    const lines = [...this.#body.children];
    rows.forEach((row, i) => {
      const line = lines[i];
      const content = stringify([titles, row]);
      if (this.#shown.get(line) === content) return;
      this.#shown.set(line, content);
      while (line.children.length > 1) line.lastChild?.remove();
      line.append(...columns.slice(1).map(({ title, kind, cell }) => h("td", { class: kind, "data-label": title }, cell(row))));
    });
    if (!this.#body.querySelector('a[tabindex="0"]')) this.#makeTabStop(this.#body.querySelector("a"));
  }

  /** @param {Row} row */
  #newLine(row) {
    const label = keyText(row.key);
    const link = this.#isLinked && h("a", { href: rowAddress(row), tabindex: -1, "aria-label": `${label}, ${spanText(row)}` }, label);
    return h("tr", {}, h("td", { class: "key" }, link || label));
  }

  /**
   * Tab stops at one row's link, and the arrows reach the others.
   * @param {EventTarget | null} link
   */
  #makeTabStop(link) {
    if (!(link instanceof HTMLAnchorElement)) return;
    this.#body.querySelector('a[tabindex="0"]')?.setAttribute("tabindex", "-1");
    link.tabIndex = 0;
  }

  /** @param {KeyboardEvent} event */
  #move(event) {
    const by = moves[event.key];
    if (!by) return;
    event.preventDefault();
    const links = [...this.#body.querySelectorAll("a")];
    const from = links.findIndex((link) => link === event.target);
    links[Math.max(0, Math.min(links.length - 1, from + by))].focus();
  }

  /** @param {MouseEvent} event */
  #open({ target }) {
    const link = target instanceof Element && !target.closest("a") && target.closest("tr")?.querySelector("a");
    if (!link || !getSelection()?.isCollapsed) return;
    link.focus({ preventScroll: true });
    link.click();
  }
}
