// The forms that choose rows. They only change the address, and the view follows that.
import { addressWith, readAddress } from "../data/address.js";
import { session } from "../data/session.js";
import { keyFields } from "../data/spec.js";
import { h } from "../lib/dom.js";
import { readKeyPart, writeKeyPart } from "../lib/format.js";
import { labelled, select, textInput, zoneInput } from "../lib/widgets.js";

/** @typedef {Record<string, string | string[] | undefined>} Parameters */

/**
 * A field for each part of a key. A key is chosen by its first parts, so each field needs the one before it.
 * @param {string[]} fields
 * @param {string[]} parts
 * @param {string[]} fixed the first parts, which cannot be changed
 */
export function keyInputs(fields, parts, fixed = []) {
  const inputs = fields.map((_, i) => {
    const part = fixed[i] ?? parts[i];
    const input = textInput(`key.${i}`, part === undefined ? "" : writeKeyPart(part), "any");
    input.readOnly = i < fixed.length;
    return input;
  });
  function enable() {
    inputs.forEach((input, i) => (input.disabled = inputs.slice(0, i).some((earlier) => !earlier.value.trim())));
  }
  for (const input of inputs) input.oninput = enable;
  enable();
  return {
    fields: inputs.map((input, i) => labelled(fields[i], input)),
    read: () => inputs.filter((input) => !input.disabled && input.value.trim()).map((input) => readKeyPart(input.value)),
  };
}

/** @param {Job} job */
const keyOfAddress = (job) => keyInputs(keyFields(job.spec), readAddress().query.getAll("key"), session.caller?.key);

/**
 * A form that changes the address when it is submitted, or when one of its lists is.
 * @param {() => Parameters} read
 * @param {import("../lib/dom.js").Child[]} content
 */
export function addressForm(read, ...content) {
  /** @param {Event} event */
  function apply(event) {
    event.preventDefault();
    location.hash = addressWith(read());
  }
  return h("form", { class: "stack", onsubmit: apply, onchange: (event) => event.target instanceof HTMLSelectElement && apply(event) }, ...content);
}

/**
 * A list whose value is that of the address's newest_first.
 * @param {string} name
 * @param {string | null} given
 */
export const orderSelect = (name, given) => select(name, [["", "Newest first"], ["false", "Oldest first"]], given === "false" ? "false" : "");

/** @param {Job} job */
export function keyFilter(job) {
  const key = keyOfAddress(job);
  return key.fields.length > 0 && addressForm(() => ({ key: key.read() }), h("div", { class: "filters" }, key.fields, h("button", { name: "apply" }, "Filter")));
}

/**
 * @param {Spec} spec
 * @returns {[string, string][]}
 */
function rankings(spec) {
  const names = ["count", ...Object.keys(spec.aggregates ?? {})];
  return [["", "By key"], ...names.flatMap((name) => /** @type {[string, string][]} */ ([[`-${name}`, `Highest ${name}`], [name, `Lowest ${name}`]]))];
}

const moreNames = ["where", "phase", "order", "top", "fill", "tz", "as_of", "as_of_time", "newest_first"];
let showsMore = false;

/** @param {Job} job */
export function rowFilters(job) {
  const { spec } = job;
  const { query } = readAddress();
  const given = (/** @type {string} */ name) => query.getAll(name).join(",");
  const zone = spec.timezone ?? "UTC";
  const key = keyOfAddress(job);
  const controls = {
    from: textInput("from", given("from"), "a time, or -24h"),
    to: textInput("to", given("to"), "a time, or now"),
    where: textInput("where", given("where"), `${Object.keys(spec.aggregates ?? {}).find((name) => /^\w+$/.test(name)) ?? "count"} > 10`),
    phase: select("phase", [["", "Any"], ["open", "Open"], ["closing", "Closing"], ["final", "Final"]], given("phase")),
    order: select("order", rankings(spec), given("order")),
    top: textInput("top", given("top"), "all"),
    fill: select("fill", [["", "Left out"], ["empty", "Empty rows"], ["previous", "Previous values"]], given("fill")),
    tz: zoneInput("tz", given("tz"), zone),
    newest_first: orderSelect("newest_first", given("newest_first")),
  };
  const moment = textInput("as_of", given("as_of") || given("as_of_time"), "now");
  controls.top.disabled = !given("order");

  /** @returns {Parameters} */
  function read() {
    const values = Object.fromEntries(Object.entries(controls).map(([name, control]) => [name, control.value.trim()]));
    const asOf = moment.value.trim();
    const isVersion = /^\d+$/.test(asOf);
    return { key: key.read(), ...values, top: values.order && values.top, as_of: isVersion ? asOf : "", as_of_time: isVersion ? "" : asOf };
  }
  const hasGrid = spec.window && spec.window.type !== "session";
  const usesMore = moreNames.some((name) => query.has(name));
  const cleared = addressWith(Object.fromEntries(["key", "from", "to", ...moreNames].map((name) => [name, undefined])));
  /** @type {HTMLDetailsElement} */
  const more = h("details", { class: "more", open: showsMore || usesMore },
    h("summary", { onclick: () => (showsMore = !more.open) }, "Values, ranking, gaps, zone and earlier moments"),
    h("div", { class: "filters" },
      labelled("Where", controls.where),
      labelled("Phase", controls.phase),
      spec.window && [labelled("Within a window", controls.order), labelled("Only the first", controls.top)],
      hasGrid && labelled("Gaps", controls.fill),
      !given("fill") && labelled("Order", controls.newest_first),
      labelled("Show times in", controls.tz),
      labelled("As of version or time", moment)));
  return addressForm(read,
    h("div", { class: "filters" },
      key.fields,
      labelled(`From (${zone})`, controls.from),
      labelled(`To (${zone})`, controls.to),
      h("button", { name: "apply" }, "Filter"),
      cleared !== addressWith({}) && h("a", { class: "button", href: cleared }, "Clear")),
    more);
}
