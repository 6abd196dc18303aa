// A form for the usual settings of a spec. The spec's text is the truth: the form is drawn from it, and each control edits it.
import { keyOfInput } from "../data/spec.js";
import { fill, h, keepingFocus } from "../lib/dom.js";
import { button, checkable, hint, labelled, select, textInput, zoneInput } from "../lib/widgets.js";
import { draft } from "./draft.js";

/** @typedef {[value: string, text: string]} Option */

/**
 * Sets a setting, or removes it if the value is empty. An object that this leaves empty goes too.
 * @param {object} holder
 * @param {string[]} path
 * @param {unknown} value
 */
function put(holder, [name, ...rest], value) {
  const settings = /** @type {Fields} */ (holder);
  if (rest.length) put((settings[name] ??= {}), rest, value);
  else settings[name] = value;
  const now = settings[name];
  if (!now || (typeof now === "object" && !Object.keys(now).length)) delete settings[name];
}

/**
 * Has a control edit the spec. A text does so as it is typed.
 * @template {HTMLInputElement | HTMLSelectElement} Control
 * @param {Control} control
 * @param {(spec: Spec, value: string) => void} change
 */
function editing(control, change) {
  control.oninput = () => draft.edit((spec) => change(spec, control instanceof HTMLSelectElement ? control.value : control.value.trim()));
  return control;
}

/**
 * Has a control edit the setting that its name is the path of.
 * @template {HTMLInputElement | HTMLSelectElement} Control
 * @param {Control} control
 */
const bound = (control) => editing(control, (spec, value) => put(spec, control.name.split("."), value));

/**
 * A list of the data's columns or, until there is data, a field for a name.
 * @param {string} name
 * @param {string | undefined} chosen
 * @param {string} none the text for choosing none
 */
function columnControl(name, chosen, none) {
  if (!draft.columns.length) return textInput(name, chosen, none);
  /** @type {Option[]} */
  const options = draft.columns.map((column) => [column.name, column.example ? `${column.name} (${column.example.slice(0, 24)})` : column.name]);
  return select(name, [["", none], ...options], chosen ?? "");
}

/** @param {Spec} spec */
function eventFields({ input = {}, timezone }) {
  const hasOneID = input.id === undefined || typeof input.id === "string";
  return h("div", { class: "fields" },
    labelled("Time", bound(columnControl("input.time", input.time, "time"))),
    labelled("Time format", bound(textInput("input.time_format", input.time_format, "as %d/%m/%Y"))),
    labelled("Time zone", bound(zoneInput("timezone", timezone ?? "", "UTC"))),
    hasOneID && labelled("Event ID", bound(columnControl("input.id", input.id?.toString(), "id, or assigned"))));
}

/** @param {Spec} spec */
function keyFields({ input }) {
  const key = keyOfInput(input);
  /** @param {number} i */
  function part(i) {
    const control = columnControl(`key.${i}`, key[i], i < key.length ? "remove" : "none");
    const change = (/** @type {Spec} */ spec, /** @type {string} */ value) => put(spec, ["input", "key"], key.toSpliced(i, 1, value).filter(Boolean));
    return labelled(i ? "And by" : "Group by", editing(control, change));
  }
  return h("div", { class: "fields" }, [...key, ""].map((_, i) => part(i)));
}

/** Each type of window, with its settings and their first values. @type {Record<string, Record<string, string> | undefined>} */
const windowTypes = {
  calendar: { unit: "day" },
  tumbling: { size: "1h" },
  sliding: { size: "1h", slide: "10m" },
  cumulating: { size: "1d", step: "1h" },
  session: { gap: "30m" },
};

/** @param {string} word */
const capitalized = (word) => word[0].toUpperCase() + word.slice(1);

/** @param {string[]} words */
const optionsOf = (words) => words.map((word) => /** @type {Option} */ ([word, capitalized(word)]));

/** @param {Spec} spec */
function windowFields({ window, input, lateness }) {
  const type = select("window", [...optionsOf(Object.keys(windowTypes)), ["", "None: a row for each event"]], window?.type ?? "");
  editing(type, (spec, value) => put(spec, ["window"], value && { type: value, ...windowTypes[value] }));
  /** @param {string} name */
  function setting(name) {
    const value = String(/** @type {Fields} */ (window)[name] ?? "");
    const units = optionsOf(["hour", "day", "week", "month", "quarter", "year"]);
    return labelled(capitalized(name), bound(name === "unit" ? select("window.unit", units, value) : textInput(`window.${name}`, value)));
  }
  return h("div", { class: "fields" },
    labelled("Window", type),
    Object.keys(windowTypes[window?.type ?? ""] ?? {}).map(setting),
    labelled("Watermark delay", bound(textInput("input.watermark.delay", input?.watermark?.delay, "by hand"))),
    labelled("Lateness", bound(textInput("lateness", lateness, "0s"))));
}

/** Each function, with the settings that it needs beside a field. @type {Record<string, Aggregate | undefined>} */
const functions = { sum: {}, avg: {}, min: {}, max: {}, count: {}, distinct: {}, quantile: { q: 0.5 }, top_k: { k: 5 }, stddev: {}, first: {}, last: {} };

/**
 * @param {[name: string, aggregate: Aggregate]} entry
 * @param {number} i
 */
function aggregateFields([name, aggregate], i) {
  /**
   * Replaces the aggregate, in its place. With no entry, it is removed.
   * @param {Spec} spec
   * @param {[string, Aggregate][]} entry
   */
  const replace = (spec, ...entry) => put(spec, ["aggregates"], Object.fromEntries(Object.entries(spec.aggregates ?? {}).toSpliced(i, 1, ...entry)));
  const naming = editing(textInput(`aggregate.${i}`, name), (spec, value) => {
    if (!Object.hasOwn(spec.aggregates ?? {}, value)) replace(spec, [value, aggregate]);
  });
  const fn = select(`fn.${i}`, Object.keys(functions).map((each) => [each, each]), aggregate.fn);
  /** @param {Spec} spec @param {string} value */
  function changeFunction(spec, value) {
    const kept = Object.entries(aggregate).filter(([setting]) => ["field", "where"].includes(setting));
    replace(spec, [name, { fn: value, ...Object.fromEntries(kept), ...functions[value] }]);
  }
  return h("div", { class: "fields" },
    labelled("Aggregate", naming),
    labelled("Function", editing(fn, changeFunction)),
    labelled("Of", editing(columnControl(`field.${i}`, aggregate.field, "none"), (spec, value) => put(spec, ["aggregates", name, "field"], value))),
    h("button", { type: "button", "aria-label": `Remove ${name}`, onclick: () => draft.edit((spec) => replace(spec)) }, "Remove"));
}

/** @param {Spec} spec */
function addAggregate(spec) {
  let number = 1;
  while (Object.hasOwn(spec.aggregates ?? {}, `value_${number}`)) number++;
  const column = draft.columns.find(({ kind }) => kind === "number");
  put(spec, ["aggregates", `value_${number}`], column ? { fn: "sum", field: column.name } : { fn: "count" });
}

/** @param {Spec} spec */
function controls(spec) {
  if (spec.inputs) return [hint("This spec has several inputs. Edit it as text.")];
  const adding = button("Add an aggregate", () => draft.edit(addAggregate), "small");
  adding.name = "add";
  const restate = h("input", { type: "checkbox", name: "restate", checked: spec.restate === true });
  return [
    eventFields(spec),
    keyFields(spec),
    windowFields(spec),
    ...Object.entries(spec.aggregates ?? {}).map(aggregateFields),
    h("div", { class: "actions" }, adding, checkable("Allow restatements of final rows", editing(restate, (edited) => put(edited, ["restate"], restate.checked)))),
  ];
}

/** @param {AbortSignal} signal */
export function specForm(signal) {
  const element = h("div", { class: "stack settings" });
  function draw() {
    const typing = document.activeElement instanceof HTMLInputElement && element.contains(document.activeElement) ? document.activeElement : undefined;
    keepingFocus(element, () => {
      try {
        fill(element, controls(draft.spec));
      } catch {
        fill(element, hint("The form is back once the text is a spec again."));
      }
    });
    // A field that is being typed in keeps its text as it is, with any spaces, and its caret.
    const { activeElement } = document;
    if (typing?.type !== "text" || !(activeElement instanceof HTMLInputElement) || activeElement.name !== typing.name) return;
    activeElement.value = typing.value;
    activeElement.setSelectionRange(typing.selectionStart, typing.selectionEnd);
  }
  draft.changed.listen(draw, signal);
  draw();
  return element;
}
