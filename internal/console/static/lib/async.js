/** Tells listeners that something has changed. */
export class Notifier {
  #target = new EventTarget();
  /** @param {() => void} listener @param {AbortSignal} [signal] */
  listen(listener, signal) {
    this.#target.addEventListener("change", listener, { signal });
  }
  notify() {
    this.#target.dispatchEvent(new Event("change"));
  }
}

/** @param {number} ms @returns {Promise<void>} */
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/**
 * Returns a way to ask for work. Requests coalesce, the last one is always served,
 * and the work takes at most a fifth of the time.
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
        await sleep(Math.min(10_000, Math.max(rest, 4 * (performance.now() - began))));
      }
    } finally {
      running = false;
    }
  };
}
