/** @import {Child} from "./dom.js" */
import { h } from "./dom.js";
import { caution, labelled, textInput, toast } from "./widgets.js";

/**
 * Turns down the first Escape or Back that would discard what has been typed into a dialog.
 * @param {HTMLDialogElement} dialog
 * @param {AbortSignal} signal ends when the dialog is closed
 */
function guardTypedText(dialog, signal) {
  let hasWarned = false;
  /**
   * @param {Event} leaving
   * @param {string} again how to leave all the same
   */
  const warnOnce = (leaving, again) => {
    const isEdited = [...dialog.querySelectorAll("textarea")].some((text) => text.value !== text.defaultValue);
    if (!isEdited || hasWarned || !leaving.cancelable) return;
    hasWarned = true;
    leaving.preventDefault();
    toast(`${again} again to discard what you have typed`);
  };
  dialog.oninput = () => (hasWarned = false);
  dialog.oncancel = (event) => {
    if (event.target === dialog) warnOnce(event, "Press Escape");
  };
  window.navigation?.addEventListener("navigate", (event) => {
    if (event.navigationType === "traverse") warnOnce(event, "Go back");
  }, { signal });
}

/**
 * Opens a dialog that is removed once it is closed. It closes when the address changes.
 * @param {string} kind
 * @param {string} title
 * @param {Child[]} content
 */
export function modal(kind, title, ...content) {
  const close = () => dialog.close();
  /** @type {HTMLDialogElement} */
  const dialog = h("dialog", { class: kind, "aria-label": title },
    h("div", { class: "title" }, h("h2", {}, title), h("button", { class: "quiet", "aria-label": "Close", onclick: close }, "✕")),
    h("div", { class: "body" }, ...content));
  const open = new AbortController();
  guardTypedText(dialog, open.signal);
  addEventListener("hashchange", close, { signal: open.signal });
  dialog.addEventListener("close", () => {
    open.abort();
    dialog.remove();
  });
  document.body.append(dialog);
  dialog.showModal();
  const firstField = dialog.querySelector("form :is(textarea, input, select)");
  if (firstField instanceof HTMLElement) firstField.focus();
  return dialog;
}

/**
 * Says what cannot be undone, and asks for a name. `check` throws unless that has been typed.
 * @param {string} warning
 * @param {string} name
 */
export function confirmation(warning, name, what = "job") {
  const input = textInput("confirmation");
  return {
    element: h("div", { class: "stack" }, caution(h("strong", {}, "This cannot be undone. "), warning), labelled(`To go on, type the ${what}’s name, ${name}`, input)),
    check() {
      if (input.value.trim() === name) return;
      input.focus();
      throw new Error(`Type the ${what}’s name, ${name}, to go on.`);
    },
  };
}
