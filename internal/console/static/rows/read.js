// Reads rows and the changes to them.
/** @import {Query} from "../data/api.js" */
/** @import {JobWatch} from "../data/watch.js" */
import { identity } from "../data/address.js";
import { call } from "../data/api.js";

export const rowsPerPage = 300;

/**
 * Reads a page of rows. The server's page may be short if few rows match, so this asks a few times.
 * @param {JobWatch} watch
 * @param {Query} query
 * @param {string} [cursor]
 */
export async function readRows(watch, query, cursor) {
  /** @type {Results} */
  let found = await call(`${watch.path}/results`, { query: { ...query, limit: rowsPerPage, cursor } });
  for (let requests = 1; requests < 10 && found.next && found.rows.length < rowsPerPage; requests++) {
    /** @type {Results} */
    const page = await call(`${watch.path}/results`, { query: { ...query, limit: rowsPerPage - found.rows.length, cursor: found.next } });
    found = { ...page, rows: [...found.rows, ...page.rows] };
  }
  return found;
}

/**
 * Looks for one row, which is undefined if the version has none of that name.
 * @param {JobWatch} watch
 * @param {RowName} name
 * @param {Query} moment
 */
export async function findRow(watch, name, moment) {
  // Few rows but this one hold its last millisecond.
  const from = new Date(Date.parse(name.end) - 1).toISOString();
  const query = { ...moment, key: name.key, from, to: name.end, limit: 1000 };
  for (let cursor; ; ) {
    /** @type {Results} */
    const page = await call(`${watch.path}/results`, { query: { ...query, cursor } });
    const row = page.rows.find((each) => identity(each) === identity(name));
    if (row || !page.next) return { row, version: page.version };
    cursor = page.next;
  }
}

/**
 * Reads the first changes that one version made to the rows of a key. There are none if they are no longer kept.
 * @param {JobWatch} watch
 * @param {number} version
 * @param {Query[string]} key
 * @param {number} most
 * @returns {Promise<Change[]>}
 */
export async function changesOf(watch, version, key, most) {
  if (version === 0) return [];
  const query = { format: "json", after: version - 1, limit: 1, key, max_changes: most };
  /** @type {{commits: Commit[]} | undefined} */
  const page = await call(`${watch.path}/changelog`, { query }).catch(() => undefined);
  return page?.commits[0]?.changes ?? [];
}
