/** @import {Child} from "./dom.js" */
import { h } from "./dom.js";
import { caution, labelled, textInput, toast } from "./widgets.js";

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
  let hasWarned = false;
  dialog.oninput = () => (hasWarned = false);
  dialog.oncancel = (event) => {
    const isEdited = [...dialog.querySelectorAll("textarea")].some((text) => text.value !== text.defaultValue);
    if (event.target !== dialog || !isEdited || hasWarned) return;
    hasWarned = true;
    event.preventDefault();
    toast("Press Escape again to discard what you have typed");
  };
  addEventListener("hashchange", close);
  dialog.addEventListener("close", () => {
    removeEventListener("hashchange", close);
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
