// Changes or retracts all the events that match.
/** @import {JobWatch} from "../data/watch.js" */
import { readAddress } from "../data/address.js";
import { keyOfInput, writableInputs } from "../data/spec.js";
import { fill, h } from "../lib/dom.js";
import { button, checkable, labelled, textInput } from "../lib/widgets.js";
import { keyInputs } from "../rows/filters.js";
import { inputChoice } from "./inputs.js";
import { writeDialog } from "./write.js";

/** The fields to set, each with an expression. */
function assignments() {
  /** @type {HTMLInputElement[][]} */
  const pairs = [];
  const list = h("div", { class: "stack" });
  function add() {
    const pair = [textInput("field", "", "amount"), textInput("value", "", "amount / 2, or 'a text'")];
    pairs.push(pair);
    list.append(h("div", { class: "fields" }, labelled("Set the field", pair[0]), labelled("To the expression", pair[1])));
  }
  add();
  return {
    element: h("div", { class: "stack" }, list, h("div", {}, button("Set another field", add, "small"))),
    read() {
      const filled = pairs.map((pair) => pair.map((input) => input.value.trim())).filter((pair) => pair.some(Boolean));
      if (!filled.length || !filled.flat().every(Boolean)) throw new Error("Give each field to set together with its expression, or choose to retract the events.");
      return Object.fromEntries(filled);
    },
  };
}

/**
 * Returns the key and the times of a row, or else of the address. Those of a join's rows need not be those of their events.
 * @param {Spec} spec
 * @param {Row} [row]
 * @returns {{key: string[], from?: string, to?: string}}
 */
function selectionOf(spec, row) {
  const { query } = readAddress();
  if (spec.join) return { key: spec.join.key ? [] : query.getAll("key") };
  if (row) return { key: row.key, from: row.start, to: row.end };
  return { key: query.getAll("key"), from: query.get("from") ?? "", to: query.get("to") ?? "" };
}

/**
 * Starts with the events of a row, or else with those of the address's key and times.
 * @param {JobWatch} watch
 * @param {Job} job
 * @param {Row} [row]
 */
export function amend(watch, job, row) {
  const inputs = writableInputs(job.spec);
  const input = inputChoice(inputs);
  const start = selectionOf(job.spec, row);
  const keyHolder = h("div", { class: "fields" });
  let key = keyInputs([], []);
  function showKey() {
    key = keyInputs(keyOfInput(inputs[input.list.selectedIndex][1]), start.key);
    fill(keyHolder, key.fields);
  }
  input.list.onchange = showKey;
  showKey();
  const bounds = { from: textInput("from", start.from), to: textInput("to", start.to), where: textInput("where", "", "sdk == '2.1'") };
  const set = assignments();
  const retract = h("input", { type: "checkbox", name: "retract" });
  retract.onchange = () => (set.element.hidden = retract.checked);

  async function prepare() {
    const given = Object.entries(bounds).map(([name, control]) => [name, control.value.trim() || undefined]);
    const change = retract.checked ? { retract: true } : { set: set.read() };
    const amendment = { key: key.read().length ? key.read() : undefined, ...Object.fromEntries(given), ...change };
    return { route: /** @type {const} */ ("amend"), body: JSON.stringify(amendment), query: { input: input.read() } };
  }
  writeDialog(watch, job, {
    title: "Amend events",
    fields: [
      input.field,
      keyHolder,
      h("div", { class: "fields" }, labelled("From", bounds.from), labelled("Before", bounds.to)),
      labelled("Only events where", bounds.where),
      set.element,
      checkable("Retract the events instead", retract),
    ],
    prepare,
    restates: row?.phase === "final",
  });
}
