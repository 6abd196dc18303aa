// Small parts of pages that any view may use.
/** @import {Child} from "./dom.js" */
import { fill, find, h } from "./dom.js";
import { errorText, plain } from "./format.js";

/** @param {string} kind a phase, an operation or "bad" */
export const badge = (kind, text = kind) => h("span", { class: `badge ${kind}` }, text);

/** @param {unknown} error */
export const problem = (error) => h("p", { class: "notice bad", role: "alert" }, errorText(error));

/** @param {Child[]} content */
export const notice = (...content) => h("p", { class: "notice" }, ...content);

/** @param {Child[]} content */
export const caution = (...content) => h("p", { class: "notice closing" }, ...content);

/** @param {string[] | undefined} warnings the server's */
export const cautions = (warnings = []) => warnings.map((warning) => caution(plain(warning)));

/** @param {Child[]} content */
export const hint = (...content) => h("p", { class: "muted" }, ...content);

/**
 * @param {string} title
 * @param {Child[]} text
 */
export const empty = (title, ...text) => h("div", { class: "empty" }, h("strong", {}, title), h("p", {}, ...text));

export const loading = () => h("div", { class: "empty loading", role: "status" }, "Loading…");

/**
 * @param {string} label
 * @param {Child} value
 * @param {Child} [note]
 */
export const stat = (label, value, note) => h("div", { class: "stat" }, h("dt", {}, label), h("dd", {}, value, note && h("small", {}, note)));

/**
 * @param {string} title
 * @param {Child[]} content
 */
export const card = (title, ...content) => h("section", { class: "card padded stack" }, h("h2", {}, title), ...content);

/**
 * Shows text as it is written. It takes the focus, so that the keyboard can scroll it.
 * @param {string} text
 */
export const listing = (text) => h("pre", { tabindex: 0 }, text);

/**
 * On a narrow screen each row is a block, and each cell has its column's name beside it.
 * @param {string[]} heads
 * @param {Child[][]} rows
 */
export function table(heads, rows) {
  const line = (/** @type {Child[]} */ cells) => h("tr", {}, cells.map((cell, i) => h("td", { "data-label": heads[i] }, h("div", {}, cell))));
  return h("div", { class: "scroll", tabindex: 0 },
    h("table", {}, h("thead", {}, h("tr", {}, heads.map((head) => h("th", {}, head)))), h("tbody", {}, rows.map(line))));
}

/**
 * @param {string} label
 * @param {HTMLElement} control
 * @param {string} [note]
 */
export const labelled = (label, control, note) => h("label", { class: "field" }, h("span", {}, label), control, note && h("small", {}, note));

/**
 * @param {string} label
 * @param {HTMLInputElement} box
 */
export const checkable = (label, box) => h("label", { class: "check" }, box, label);

/**
 * @param {string} name
 * @param {[value: string, text: string][]} options
 * @param {string} [chosen] which is added if it is not among them
 */
export function select(name, options, chosen = options[0]?.[0] ?? "") {
  const all = options.some(([value]) => value === chosen) ? options : [...options, [chosen, chosen]];
  return h("select", { name }, all.map(([value, text]) => h("option", { value, selected: value === chosen }, text)));
}

/**
 * A field for a name, a time or an expression, which a phone must not correct.
 * @param {string} name
 */
export const textInput = (name, value = "", placeholder = "") =>
  h("input", { name, value, placeholder, autocomplete: "off", autocapitalize: "off", spellcheck: "false" });

/**
 * A field for the name of a time zone, which suggests those that the browser knows.
 * @param {string} name
 * @param {string} value
 * @param {string} placeholder
 */
export function zoneInput(name, value, placeholder) {
  if (!find("#zones")) document.body.append(h("datalist", { id: "zones" }, ["UTC", ...Intl.supportedValuesOf("timeZone")].map((zone) => h("option", { value: zone }))));
  const input = textInput(name, value, placeholder);
  input.setAttribute("list", "zones");
  return input;
}

/**
 * @param {string} label
 * @param {number} done
 * @param {number} total
 */
export function progress(label, done, total) {
  const isMeasured = total > 0;
  return h("label", { class: "progress" }, label, h("progress", { max: isMeasured && total, value: isMeasured && done }));
}

/**
 * Says something for a few seconds, above any dialog.
 * @param {string} text
 */
export function toast(text) {
  const holder = find("#toast");
  const note = h("p", {}, text);
  fill(holder, note);
  holder.hidePopover();
  holder.showPopover();
  setTimeout(() => note.isConnected && holder.hidePopover(), 5000);
}

/**
 * A button that runs once at a time, keeps the focus meanwhile, and shows a failure.
 * @param {string} label
 * @param {Element} errors
 * @param {() => Promise<unknown>} run
 */
export function action(label, errors, run, kind = "") {
  const button = h("button", { class: kind }, label);
  button.onclick = async (event) => {
    event.preventDefault();
    if (button.ariaDisabled) return;
    button.ariaDisabled = "true";
    fill(errors);
    try {
      await run();
    } catch (error) {
      fill(errors, problem(error));
      errors.scrollIntoView({ block: "nearest" });
    }
    button.ariaDisabled = null;
  };
  return button;
}

/**
 * @param {string} label
 * @param {() => unknown} onclick
 */
export const button = (label, onclick, kind = "") => h("button", { type: "button", class: kind, onclick }, label);

/**
 * Shows a text with a button that copies it. Where the page may not use the clipboard, the button selects the text.
 * @param {string} text
 */
export function copyable(text) {
  const shown = listing(text);
  async function copy() {
    getSelection()?.selectAllChildren(shown);
    await navigator.clipboard?.writeText(text).then(() => toast("Copied"), () => {});
  }
  return h("div", { class: "copyable" }, shown, button("Copy", copy, "small"));
}
