import { identity } from "../data/address.js";
import { keyText } from "../lib/format.js";

/** A row, with its bounds as numbers and its key as a text. @typedef {{id: string, label: string, start: number, end: number, row: Row}} Entry */

/**
 * @param {Row} row
 * @returns {Entry}
 */
export const entryOf = (row) => ({ id: identity(row), label: keyText(row.key), start: Date.parse(row.start), end: Date.parse(row.end), row });
