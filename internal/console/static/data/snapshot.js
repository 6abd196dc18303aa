// Reads a bounded number of rows of one version. The stream's own snapshot would not do:
// it has no bound, starts with the oldest rows, and lacks those that are not emitted.
import { keyText } from "../lib/format.js";
import { parse } from "../lib/json.js";
import { call, jobPath, lines, request } from "./api.js";
import { rowTotal } from "./jobs.js";

export const rowLimit = 150_000;

/** @typedef {{id: string, label: string, start: number, end: number, row: Row}} Entry */
/** What a person asked to load. @typedef {{from?: string, key?: string[]}} Scope */
/** It has the rows with `from < end <= through`. @typedef {{job: Job, version: number, position: string, entries: Entry[], from: number, through: number}} Snapshot */

/** @param {Row} row */
export const identity = (row) => JSON.stringify([row.key, row.start, row.end, row.ids]);

/** @param {Row} row @returns {Entry} */
export const entryOf = (row) => ({ id: identity(row), label: keyText(row.key), start: Date.parse(row.start), end: Date.parse(row.end), row });

/** @param {number} time */
const iso = (time) => new Date(time).toISOString();

/** @param {string} name @param {Scope} scope @param {AbortSignal} signal @returns {Promise<Snapshot>} */
export async function readSnapshot(name, scope, signal) {
  /** @type {Job} */
  const job = await call(jobPath(name), { signal });
  if (scope.from || scope.key || rowTotal(job) <= rowLimit) return readRows(job, scope, signal);
  // Guess where the newest rows start, and move closer to the end while they are too many.
  const [first, last] = await extent(name, signal);
  let span = ((last - first) * 0.8 * rowLimit) / rowTotal(job);
  for (let tries = 1; ; tries++, span /= 3) {
    const snapshot = await readRows(job, { from: iso(last - Math.max(1, Math.ceil(span))) }, signal);
    if (snapshot.through === Infinity || span < 1 || tries === 4) return snapshot;
  }
}

/** @param {Job} job @param {Scope} scope @param {AbortSignal} signal */
async function readRows(job, scope, signal) {
  const answer = await request(`${jobPath(job.name)}/results`, { query: { ...scope, format: "ndjson" }, signal });
  const version = Number(answer.headers.get("Errata-Version"));
  const position = answer.headers.get("Errata-Position") ?? "";
  /** @type {Snapshot} */
  const snapshot = { job, version, position, entries: [], from: scope.from ? Date.parse(scope.from) : -Infinity, through: Infinity };
  for await (const batch of lines(answer)) {
    for (const line of batch) {
      const entry = entryOf(parse(line));
      if (snapshot.entries.length === rowLimit) return { ...snapshot, through: entry.end };
      snapshot.entries.push(entry);
    }
  }
  return snapshot;
}

/** Finds the first and last rows' ends. @param {string} name @param {AbortSignal} signal */
async function extent(name, signal) {
  /** @param {string} [from] */
  async function nextEnd(from) {
    const { rows } = await call(`${jobPath(name)}/results`, { query: { from, limit: 1 }, signal });
    return rows.length ? Date.parse(rows[0].end) : undefined;
  }
  const first = (await nextEnd()) ?? 0;
  let last = first;
  for (let bound = Date.parse("9999-12-31T23:59:59.999Z"); last < bound; ) {
    const middle = Math.floor((last + bound) / 2);
    const end = await nextEnd(iso(middle));
    if (end === undefined) bound = middle;
    else last = end;
  }
  return [first, last];
}
