// Requests. Paths are relative, so a proxy may serve the console under a prefix.
import { Notifier } from "../lib/async.js";
import { parse } from "../lib/json.js";
import { stored } from "../lib/stored.js";

export const tokens = { current: stored("sessionStorage", "token"), changed: new Notifier() };

/** An answer that is not a success. With status 0, there was no answer. */
export class Problem extends Error {
  /** @param {number} status @param {string} detail */
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

/** @param {unknown} error @param {number} status */
export const hasStatus = (error, status) => error instanceof Problem && error.status === status;

/** @typedef {Record<string, string | number | boolean | string[] | undefined>} Query */
/** @typedef {{method?: string, query?: Query, body?: string, headers?: Record<string, string>, signal?: AbortSignal}} Options */

/** @param {string} job */
export const jobPath = (job) => `v1/jobs/${encodeURIComponent(job)}`;

/** @param {string} path @param {Options} options */
export async function request(path, { query = {}, headers = {}, ...options } = {}) {
  const search = new URLSearchParams(Object.entries(query).flatMap(([name, value]) => [value ?? []].flat().map((part) => [name, String(part)])));
  const token = tokens.current.get();
  const answer = await fetch(`${path}?${search}`, {
    ...options,
    cache: "no-store",
    headers: token ? { ...headers, Authorization: `Bearer ${token}` } : headers,
  }).catch(() => {
    throw new Problem(0, "The server does not answer.");
  });
  if (answer.ok) return answer;
  const body = await answer.json().catch(() => ({}));
  throw new Problem(answer.status, body.detail ?? `The server answered ${answer.status}.`);
}

/** @param {string} path @param {Options} [options] */
export const readText = async (path, options) => (await request(path, options)).text();

/** @param {string} path @param {Options} [options] */
export const call = async (path, options) => parse(await readText(path, options));

/** The server sends something at least every 15 seconds. */
const silenceLimit = 45_000;

/** Yields a body's whole lines as they come, and throws if it falls silent. @param {Response} answer */
export async function* lines(answer) {
  if (!answer.body) return;
  const reader = answer.body.pipeThrough(new TextDecoderStream()).getReader();
  const cancel = () => reader.cancel().catch(() => {});
  try {
    for (let rest = "", silent = false; ; ) {
      const timer = setTimeout(() => {
        silent = true;
        cancel();
      }, silenceLimit);
      const { value } = await reader.read().finally(() => clearTimeout(timer));
      if (silent) throw new Problem(0, "The server has fallen silent.");
      if (value === undefined) return;
      const whole = (rest + value).split("\n");
      rest = whole.pop() ?? "";
      yield whole;
    }
  } finally {
    cancel();
  }
}
