// Words for values, keys and receipts.
import { stringify } from "./json.js";
import { timeText } from "./time.js";

/** @param {number} n */
export const count = (n) => n.toLocaleString("en-US");

/**
 * @param {number} n
 * @param {string} noun
 */
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

const compact = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 4 });

/**
 * Rounds a number for an axis or a rate, and never for a result.
 * @param {number} n
 */
export const rounded = (n) => (n && (Math.abs(n) >= 1e15 || Math.abs(n) < 1e-4) ? n.toExponential(1) : compact.format(n));

/** @param {number} bytes */
export function sizeText(bytes) {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return power ? `${(bytes / 1024 ** power).toFixed(1)} ${["KiB", "MiB", "GiB"][power - 1]}` : plural(bytes, "byte");
}

/** @param {unknown} value */
export function valueText(value) {
  if (value === null || value === undefined) return "–";
  return typeof value === "string" ? value : stringify(value);
}

/**
 * Reads a field whose name may also be that of something which all objects inherit.
 * @param {Fields} fields
 * @param {string} name
 */
export const field = (fields, name) => (Object.hasOwn(fields, name) ? fields[name] : undefined);

/** @param {string[]} key */
export const keyText = (key) => key.map((part) => part || "(empty)").join(" / ") || "all";

/**
 * Reads a part of a key as it is typed. Spaces around it do not count, unless it is in double quotes, in which JSON's escapes work.
 * @param {string} typed
 */
export function readKeyPart(typed) {
  const text = typed.trim();
  const isJSON = /^"([^"\\\p{Cc}]|\\["\\/bfnrt]|\\u[\da-fA-F]{4})*"$/u.test(text);
  return isJSON ? String(JSON.parse(text)) : text.replace(/^"(.*)"$/s, "$1");
}

/**
 * Writes a part of a key so that readKeyPart gives it back. A field drops line breaks, so those are escaped.
 * @param {string} part
 */
export const writeKeyPart = (part) => (part && readKeyPart(part) === part && !/[\r\n]/.test(part) ? part : JSON.stringify(part));

/** @param {unknown} value */
export function shortText(value, longest = 500) {
  const text = valueText(value);
  return text.length > longest ? `${text.slice(0, longest)}…` : text;
}

/** @param {Receipt} receipt */
export function receiptText(receipt) {
  const outcomes = /** @type {const} */ (["inserted", "replaced", "retracted", "unchanged", "filtered", "refused"]);
  const counts = outcomes.filter((name) => receipt[name]).map((name) => `${count(receipt[name])} ${name}`);
  return counts.join(", ") || "no event changed";
}

/** @param {Stamp} stamp */
export function stampText({ at, by, reason, restated }) {
  return [at && timeText(at), by && `by ${by}`, restated && "restated", reason && `“${reason}”`].filter(Boolean).join(" · ");
}

/** The server advises programs. These put its advice in the console's terms. @type {[RegExp, string][]} */
const advice = [
  [/a request to POST \S+\/watermark/, "someone to move it, under Manage"],
  [/: GET \/v1\/jobs lists the jobs, and PUT creates one/, ""],
  [/PATCH the job with "restate": true, and then send it with restate=true and a reason/, "allow restatements under Manage, and then choose “Restate final rows”"],
  [/send it with restate=true and a reason/, "choose “Restate final rows” and give a reason"],
  [/PATCH the job to resume it/, "resume it under Details"],
  [/^if_unchanged_since: the event (.*) has changed since version \d+: read it again$/s, "The event $1 has changed since you opened it, so nothing was written. Close this, and look at it again."],
  [/^if_unchanged_since: .*/s, "The job has been migrated or erased from since you opened the event, so nothing was written. Close this, and look at it again."],
  [/a PATCH that removes/, "removing"],
  [/([Ii])ts \/refused/, "$1ts refused list"],
  [/,? or \?decimal=( for this request,)?/, ""],
];

/**
 * Rewords a text of the server's for a person.
 * @param {string} text
 */
export const plain = (text) => advice.reduce((worded, [pattern, words]) => worded.replace(pattern, words), text);

/** @param {unknown} error */
export const errorText = (error) => plain(error instanceof Error ? error.message : String(error));
