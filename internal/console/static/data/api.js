// Requests. Paths are relative, so a proxy may serve the console under a prefix.
import { parse } from "../lib/json.js";
import { stored } from "../lib/stored.js";

/** The secret of the token in use. */
export const secret = stored("sessionStorage", "token");

/** An answer that is not a success. With the status 0, there was no answer. */
export class Problem extends Error {
  /**
   * @param {number} status
   * @param {string} detail
   */
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

/**
 * @param {unknown} error
 * @param {number} status
 */
export const hasStatus = (error, status) => error instanceof Problem && error.status === status;

/**
 * Reports whether a request failed in a way that leaves open whether it has had its effect, and that may well pass.
 * @param {unknown} error
 */
export const isUncertain = (error) => error instanceof Problem && [0, 500, 502, 503, 504].includes(error.status);

const noAnswer = () => new Problem(0, "The server does not answer.");

/**
 * @param {number} status
 * @param {string} body
 */
function problemOf(status, body) {
  try {
    const { detail } = JSON.parse(body);
    if (detail) return new Problem(status, detail);
  } catch {
    // A proxy may have answered, with a page of its own.
  }
  return new Problem(status, `The server answered ${status}.`);
}

/** @typedef {Record<string, string | number | boolean | string[] | undefined>} Query */
/**
 * @typedef {object} Options
 * @property {string} [method]
 * @property {Query} [query] whose values that are undefined are left out
 * @property {string} [body]
 * @property {Record<string, string>} [headers]
 * @property {AbortSignal} [signal]
 */

/** @param {string} job */
export const jobPath = (job) => `v1/jobs/${encodeURIComponent(job)}`;

/**
 * @param {string} path
 * @param {Query} query
 */
function urlOf(path, query) {
  const pairs = Object.entries(query).flatMap(([name, value]) => [value ?? []].flat().map((part) => [name, String(part)]));
  return `${path}?${new URLSearchParams(pairs)}`;
}

/** @param {Record<string, string>} headers */
const withToken = (headers) => (secret.get() ? { Authorization: `Bearer ${secret.get()}`, ...headers } : headers);

/**
 * Returns a successful answer and its whole body.
 * @param {string} path
 * @param {Options} options
 */
export async function request(path, { query = {}, headers = {}, ...options } = {}) {
  let answer, body;
  try {
    answer = await fetch(urlOf(path, query), { ...options, cache: "no-store", headers: withToken(headers) });
    body = await answer.blob();
  } catch {
    throw noAnswer();
  }
  if (!answer.ok) throw problemOf(answer.status, await body.text());
  return { status: answer.status, headers: answer.headers, body };
}

/**
 * @param {string} path
 * @param {Options} [options]
 */
export const readText = async (path, options) => (await request(path, options)).body.text();

/**
 * Returns an answer in JSON.
 * @template T
 * @param {string} path
 * @param {Options} [options]
 * @returns {Promise<T>}
 */
export const call = async (path, options) => parse(await readText(path, options));

/**
 * Posts a file as it was saved, for the server to tell its format. Only XMLHttpRequest reports how far that has come.
 * @param {string} path
 * @param {{query: Query, headers: Record<string, string>, file: Blob, onProgress: (bytes: number) => void}} options
 * @returns {Promise<Receipt>}
 */
export async function upload(path, { query, headers, file, onProgress }) {
  // A browser refuses to read a file that has been saved since it was chosen, and would report that as a failure of the network.
  await file.slice(0, 1).arrayBuffer().catch(() => Promise.reject(new Error("The file has changed since you chose it. Choose it again.")));
  return new Promise((resolve, reject) => {
    const sending = new XMLHttpRequest();
    sending.open("POST", urlOf(path, query));
    const allHeaders = withToken({ ...headers, "Content-Type": "application/octet-stream" });
    for (const [name, value] of Object.entries(allHeaders)) sending.setRequestHeader(name, value);
    sending.upload.onprogress = (event) => onProgress(event.loaded);
    sending.onerror = () => reject(noAnswer());
    sending.onload = () => (sending.status === 200 ? resolve(parse(sending.responseText)) : reject(problemOf(sending.status, sending.responseText)));
    sending.send(file);
  });
}

/**
 * Saves an answer as a file, once all of it has come. A plain link could not send the token.
 * @param {string} name
 * @param {string} path
 * @param {Query} query
 */
export async function download(name, path, query) {
  const { body } = await request(path, { query });
  const link = document.createElement("a");
  link.href = URL.createObjectURL(body);
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/** Returns the header by which the server knows a repeat of one write. */
export const newIdempotencyKey = () => ({ "Idempotency-Key": `console-${crypto.getRandomValues(new Uint32Array(4)).join("-")}` });

/**
 * Waits for a request that changes something. If that may or may not have happened, the error says so.
 * @template T
 * @param {Promise<T>} sending
 * @param {string} advice says what to do then
 */
export async function changing(sending, advice) {
  try {
    return await sending;
  } catch (error) {
    if (!isUncertain(error)) throw error;
    throw new Problem(0, `The outcome is unknown, since no answer says whether this was done. ${advice}`);
  }
}
