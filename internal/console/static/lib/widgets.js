/** @import {Child} from "./dom.js" */
import { fill, find, h } from "./dom.js";
import { errorText } from "./format.js";

/** @param {string} kind a phase, an operation or "bad" */
export const badge = (kind, text = kind) => h("span", { class: `badge ${kind}` }, text);

/** @param {unknown} error */
export const problem = (error) => h("p", { class: "notice bad", role: "alert" }, errorText(error));

/** @param {string} title @param {Child[]} text */
export const empty = (title, ...text) => h("div", { class: "empty" }, h("strong", {}, title), h("p", {}, ...text));

/** @param {string} label @param {Child} value @param {Child} [note] */
export const stat = (label, value, note) => h("div", { class: "stat" }, h("dt", {}, label), h("dd", {}, value, note && h("small", {}, note)));

/** @param {string[]} heads @param {Child[][]} rows */
export const table = (heads, rows) =>
  h("div", { class: "scroll" }, h("table", {},
    h("thead", {}, h("tr", {}, heads.map((head) => h("th", {}, head)))),
    h("tbody", {}, rows.map((cells) => h("tr", {}, cells.map((cell) => h("td", {}, cell)))))));

/** @param {string} text */
export function toast(text) {
  const note = h("p", {}, text);
  fill(find("#toast"), note);
  setTimeout(() => note.remove(), 4000);
}

/**
 * A button that runs once at a time, keeps the focus meanwhile, and shows a failure.
 * @param {string} label @param {Element} errors @param {() => Promise<unknown>} run
 */
export function action(label, errors, run, kind = "") {
  const button = h("button", { class: kind }, label);
  button.onclick = async (event) => {
    event.preventDefault();
    if (button.ariaDisabled) return;
    button.ariaDisabled = "true";
    fill(errors);
    await run().catch((error) => fill(errors, problem(error)));
    button.ariaDisabled = null;
  };
  return button;
}

/** Opens a dialog that is removed once closed. @param {string} kind @param {string} title @param {Child[]} content */
export function modal(kind, title, ...content) {
  const close = () => dialog.close();
  /** @type {HTMLDialogElement} */
  const dialog = h("dialog", { class: kind, "aria-label": title, onclose: () => dialog.remove() },
    h("header", {}, h("h2", {}, title), h("button", { class: "quiet", "aria-label": "Close", onclick: close }, "✕")),
    h("div", { class: "body" }, ...content));
  addEventListener("hashchange", close, { once: true });
  dialog.addEventListener("close", () => removeEventListener("hashchange", close));
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/**
 * A list that loads its first page at once, and others on request.
 * @param {(cursor?: string) => Promise<{items: Node[], next?: string}>} load
 * @param {Child} none shown if there are no items
 */
export function pagedList(load, none) {
  const list = h("ol", { class: "list" });
  const errors = h("div");
  const foot = h("div", { class: "muted" }, "Loading…");
  /** @type {string | undefined} */
  let cursor;
  const more = action("Show more", errors, page);
  async function page() {
    const { items, next } = await load(cursor);
    list.append(...items);
    cursor = next;
    if (!next || !more.isConnected) fill(foot, next ? more : !list.firstChild && none);
  }
  page().catch((error) => fill(foot, problem(error)));
  return h("div", {}, list, foot, errors);
}
