// Compares two specs as they are written.
import { field } from "../lib/format.js";
import { Exact, stringify } from "../lib/json.js";

/** A setting that differs. A value is undefined if its spec leaves the setting out. @typedef {{path: string[], before: unknown, after: unknown}} Difference */

/**
 * @param {unknown} value
 * @returns {value is Fields}
 */
const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof Exact);

/**
 * @param {unknown} before
 * @param {unknown} after
 * @param {string[]} path
 * @returns {Difference[]}
 */
export function differences(before, after, path = []) {
  if (!isObject(before) || !isObject(after)) {
    const isSame = (before === undefined) === (after === undefined) && stringify(before) === stringify(after);
    return isSame ? [] : [{ path, before, after }];
  }
  const names = new Set([...Object.keys(before), ...Object.keys(after)]);
  return [...names].flatMap((name) => differences(field(before, name), field(after, name), [...path, name]));
}

const jobSettings = ["retention", "row_retention", "restate", "sinks"];
const inputSettings = ["table", "source.restate", "watermark.idle", "watermark.max_future", "watermark.max_jump"];

/**
 * Reports whether no row depends on a setting, so that a patch can change it.
 * @param {Difference} difference
 */
export function isPatchable({ path }) {
  const withinInput = path.slice(path[0] === "inputs" ? 2 : 1).join(".");
  return jobSettings.includes(path[0]) || (["input", "inputs"].includes(path[0]) && inputSettings.includes(withinInput));
}

/**
 * Returns the merge patch that makes just these changes.
 * @param {Difference[]} changes
 */
export function patchOf(changes) {
  /** @type {Fields} */
  const patch = {};
  for (const { path, after } of changes) {
    const holder = path.slice(0, -1).reduce((parent, name) => /** @type {Fields} */ (parent[name] ??= {}), patch);
    holder[path[path.length - 1]] = after ?? null;
  }
  return patch;
}
