// Words for values, times and specs. Times are in UTC, as the API's are.
import { stringify } from "./json.js";

/** @param {number} n */
export const count = (n) => n.toLocaleString("en-US");

/** @param {number} n @param {string} noun */
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

const compact = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 4 });

/** For axes and rates, never for results. @param {number} n */
export const rounded = (n) => (n && (Math.abs(n) >= 1e15 || Math.abs(n) < 1e-4) ? n.toExponential(1) : compact.format(n));

/** @param {unknown} value */
export const valueText = (value) => (value === null || value === undefined ? "–" : typeof value === "string" ? value : stringify(value));

/** @param {Fields} fields @param {string} name */
export const field = (fields, name) => (Object.hasOwn(fields, name) ? fields[name] : undefined);

/** @param {string[]} key */
export const keyText = (key) => key.map((part) => part || "(empty)").join(" / ") || "all";

/** @param {string | null} time */
export const timeText = (time) => (time ? time.replace("T", " ").replace(/(:00)?\.000Z$|Z$/, "") : "none yet");

/** @param {Row} row */
export function spanText({ start, end, ids }) {
  return ids ? timeText(start) : `${timeText(start)} → ${timeText(end).slice(start.slice(0, 10) === end.slice(0, 10) ? 11 : 0)}`;
}

/** @param {Spec} spec */
export function keyName({ input, inputs = {}, join }) {
  return [join?.key ?? (input ?? (join ? inputs[join.left] : Object.values(inputs)[0]))?.key ?? []].flat().join(" / ");
}

/** @param {Spec} spec */
export function specText(spec) {
  const { window: w, join, inputs = {}, input = {} } = spec;
  const upstream = [input, ...Object.values(inputs)].flatMap((each) => each.from ?? []);
  return [
    !w ? "A row for each event"
    : w.gap ? `Sessions with a ${w.gap} gap`
    : w.unit ? `Calendar ${w.unit}s`
    : `${w.size} ${w.type} windows${w.slide || w.step ? ` every ${w.slide ?? w.step}` : ""}`,
    keyName(spec) && `by ${keyName(spec)}`,
    join ? `${join.type ?? "inner"} join of ${join.left} and ${join.right}` : Object.keys(inputs).join(" + "),
    upstream.length > 0 && `from ${upstream.join(", ")}`,
    spec.lateness && `${spec.lateness} lateness`,
  ].filter(Boolean).join(" · ");
}

/** @param {Receipt} receipt */
export function receiptText(receipt) {
  const outcomes = /** @type {const} */ (["inserted", "replaced", "retracted", "unchanged", "filtered", "refused"]);
  return outcomes.filter((name) => receipt[name]).map((name) => `${count(receipt[name])} ${name}`).join(", ") || "no event changed";
}

/** @param {unknown} error */
export const errorText = (error) => (error instanceof Error ? error.message : String(error));
