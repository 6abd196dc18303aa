import { stringify } from "./json.js";

/** Tells listeners that something has changed. */
export class Notifier {
  #target = new EventTarget();

  /**
   * @param {() => void} listener
   * @param {AbortSignal} [signal]
   */
  listen(listener, signal) {
    this.#target.addEventListener("change", () => listener(), { signal });
  }

  notify() {
    this.#target.dispatchEvent(new Event("change"));
  }
}

/**
 * @param {number} milliseconds
 * @returns {Promise<void>}
 */
const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/**
 * Returns a way to ask for work. Requests coalesce, the last one is always served, and the work takes at most a fifth of the time.
 * @param {() => unknown} work
 * @param {number} rest the least pause between runs, in milliseconds
 */
export function paced(work, rest) {
  let wanted = false;
  let running = false;
  return async () => {
    wanted = true;
    if (running) return;
    running = true;
    try {
      while (wanted) {
        wanted = false;
        const began = performance.now();
        await work();
        await sleep(Math.min(5000, Math.max(rest, 4 * (performance.now() - began))));
      }
    } finally {
      running = false;
    }
  };
}

/**
 * Calls a function now, and then again and again while the page is in sight.
 * @param {() => unknown} work
 * @param {number} every in milliseconds
 * @param {AbortSignal} [signal]
 */
export function poll(work, every, signal) {
  const workIfSeen = () => document.hidden || work();
  const timer = setInterval(workIfSeen, every);
  document.addEventListener("visibilitychange", workIfSeen, { signal });
  signal?.addEventListener("abort", () => clearInterval(timer));
  work();
}

/**
 * Returns a controller that also aborts when a signal does.
 * @param {AbortSignal} parent
 */
function childOf(parent) {
  const child = new AbortController();
  parent.addEventListener("abort", () => child.abort(), { signal: child.signal });
  return child;
}

/**
 * Returns a function that builds a part of the page, unless it was last built for the same things.
 * @param {AbortSignal} signal ends the part. A new build ends the one before it.
 */
export function rebuilder(signal) {
  let life = childOf(signal);
  let last = "";
  return (/** @type {unknown[]} */ things, /** @type {(signal: AbortSignal) => void} */ build) => {
    if (stringify(things) === last) return;
    last = stringify(things);
    life.abort();
    life = childOf(signal);
    build(life.signal);
  };
}
