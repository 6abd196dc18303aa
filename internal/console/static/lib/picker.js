import { fill, h } from "./dom.js";
import { sizeText } from "./format.js";
import { labelled } from "./widgets.js";

/** A file that a person has chosen, or a text that they have pasted. It outlasts the elements that show it. */
export class Picked {
  /** @type {File | undefined} */
  file;
  text = "";

  /** @returns {Blob | undefined} */
  get data() {
    return this.file ?? (this.text.trim() ? new Blob([this.text]) : undefined);
  }
}

/**
 * Lets a person drop, choose or paste events. Each choice sends an `input` event up from the element.
 * @param {Picked} picked
 */
export function picker(picked) {
  const chooser = h("input", { type: "file", name: "file" });
  const text = h("textarea", { name: "pasted", rows: 4, wrap: "off", spellcheck: "false" }, picked.text);
  const chosen = h("p", { class: "muted", role: "status" });
  const element = h("div", { class: "drop stack" }, labelled("Drop a CSV or NDJSON file here, or choose one", chooser), chosen, labelled("Or paste its text", text));

  /**
   * @param {File | undefined} file
   * @param {string} pasted
   */
  function choose(file, pasted) {
    picked.file = file;
    picked.text = pasted;
    if (file) text.value = "";
    else chooser.value = "";
    fill(chosen, file && `${file.name}, ${sizeText(file.size)}`);
  }
  chooser.onclick = () => (chooser.value = ""); // Otherwise choosing the same file again sends no event.
  chooser.oninput = () => choose(chooser.files?.[0], "");
  text.oninput = () => choose(undefined, text.value);
  element.ondragover = (event) => {
    event.preventDefault();
    element.classList.add("over");
  };
  element.ondragleave = () => element.classList.remove("over");
  element.ondrop = (event) => {
    element.classList.remove("over");
    if (!event.dataTransfer?.files.length) return;
    event.preventDefault();
    if (event.dataTransfer.files.length > 1) return fill(chosen, "Drop one file at a time.");
    chooser.files = event.dataTransfer.files;
    chooser.dispatchEvent(new Event("input", { bubbles: true }));
  };
  choose(picked.file, picked.text);
  return element;
}
