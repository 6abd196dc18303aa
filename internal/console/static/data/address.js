// A view is its address, such as #/jobs/flights/rows?key=JFK&from=2013-01-02. Its parameters are those of the API's results.
/** @import {Query} from "./api.js" */

/** These select rows. Each but key is given once. */
const filterNames = ["from", "to", "phase", "where", "order", "top", "fill", "as_of", "as_of_time"];

export function readAddress() {
  const [, path = "", search = ""] = /^#([^?]*)\??(.*)$/s.exec(location.hash) ?? [];
  const [, section = "", job = "", tab = ""] = path.split("/");
  return { section, job, tab, query: new URLSearchParams(search) };
}

/**
 * @param {string} job
 * @param {URLSearchParams} [query]
 */
export const jobAddress = (job, tab = "rows", query) => `#/jobs/${job}/${tab}${query?.size ? `?${query}` : ""}`;

/**
 * Returns the present address with other values for some parameters. One that is "" or undefined is left out.
 * @param {Record<string, string | string[] | undefined>} changes
 * @param {string} [tab]
 */
export function addressWith(changes, tab) {
  const address = readAddress();
  for (const [name, value] of Object.entries(changes)) {
    address.query.delete(name);
    for (const part of [value || []].flat()) address.query.append(name, part);
  }
  return jobAddress(address.job, tab ?? (address.tab || undefined), address.query);
}

/**
 * Returns what the address asks of a job's results.
 * @returns {Query}
 */
export function rowQuery() {
  const { query } = readAddress();
  const filters = Object.fromEntries(filterNames.map((name) => [name, query.getAll(name).join(",") || undefined]));
  return { ...filters, key: query.getAll("key"), newest_first: query.get("newest_first") !== "false" && !filters.fill };
}

/** Returns the parameters that ask for an earlier moment, or undefined if the address has none. */
export function earlierMoment() {
  const { as_of, as_of_time } = rowQuery();
  return as_of || as_of_time ? { as_of, as_of_time } : undefined;
}

/** @param {RowName} row */
export const identity = (row) => JSON.stringify([row.key, row.start, row.end, ...(row.ids ? [row.ids] : [])]);

/**
 * Returns the present address with a row open.
 * @param {RowName} row
 */
export const rowAddress = (row) => addressWith({ row: identity(row) });

/**
 * Returns the row that the address has open, if it names one.
 * @returns {RowName | undefined}
 */
export function openRow() {
  const isTexts = (/** @type {unknown} */ list) => Array.isArray(list) && list.every((part) => typeof part === "string");
  try {
    const [key, start, end, ids] = JSON.parse(readAddress().query.get("row") ?? "");
    const isRow = isTexts(key) && isTexts(ids ?? []) && Date.parse(start) < Date.parse(end);
    return isRow ? { key, start, end, ids } : undefined;
  } catch {
    return undefined;
  }
}
