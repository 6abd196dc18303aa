// Knows whether the server answers, and what the token in use may do.
import { Notifier, paced, poll } from "../lib/async.js";
import { call, hasStatus, secret } from "./api.js";

export const session = {
  /** @type {"connecting" | "live" | "offline" | "locked"} */
  state: "connecting",
  /** It stays while the server is away. @type {Token | undefined} */
  caller: undefined,
  changed: new Notifier(),

  start() {
    poll(paced(read, 0), 2000);
  },

  /**
   * Uses a token from now on, or throws if the server does not take it.
   * @param {string} text
   */
  async useToken(text) {
    if (!/^[!-~]+$/.test(text)) throw new Error("A token has only ASCII letters, digits and signs, and no spaces. Copy it again.");
    try {
      session.caller = await call("v1/tokens/self", { headers: { Authorization: `Bearer ${text}` } });
    } catch (error) {
      throw hasStatus(error, 401) ? new Error("The server does not know this token, or it has expired or been revoked.") : error;
    }
    secret.set(text);
    session.state = "live";
    session.changed.notify();
  },

  forgetToken() {
    secret.set("");
    session.caller = undefined;
    session.state = "connecting";
    session.changed.notify();
    read();
  },
};

async function read() {
  const asked = secret.get();
  const outcome = await call("v1/tokens/self", { signal: AbortSignal.timeout(10_000) }).then(
    (/** @type {Token} */ caller) => ({ state: "live", caller }),
    (error) => (hasStatus(error, 401) ? { state: "locked", caller: undefined } : { state: "offline" }));
  if (asked !== secret.get()) return;
  Object.assign(session, outcome);
  session.changed.notify();
}

/**
 * Reports whether the token is for a job, or with "*" for all.
 * @param {string} job
 */
export function covers(job) {
  const matches = (/** @type {string} */ name) => name === job || (name.endsWith("*") && job.startsWith(name.slice(0, -1)));
  return session.caller?.jobs.some(matches) ?? false;
}

/**
 * Reports whether the token has all of some rights on its jobs.
 * @param {Right[]} needed
 */
export function may(...needed) {
  const rights = session.caller?.rights ?? [];
  return rights.includes("admin") || needed.every((right) => rights.includes(right));
}

/** Reports whether the token reads all keys. */
export const mayReadAll = () => may("read") && !session.caller?.key;
