import { Notifier, paced, poll } from "../lib/async.js";
import { parse } from "../lib/json.js";
import { jobPath, Problem, request } from "./api.js";

/**
 * Reads a job's status, with the incarnation that tells it from other jobs of its name.
 * @param {string} name
 */
export async function readJob(name) {
  const { headers, body } = await request(jobPath(name), { signal: AbortSignal.timeout(30_000) });
  /** @type {Job} */
  const job = parse(await body.text());
  return { job, incarnation: headers.get("Errata-Position")?.split("@")[1] ?? "" };
}

/** Keeps one job's status up to date. The views read what they show again whenever its version has changed. */
export class JobWatch {
  /** It is undefined until the status has been read, and once the job is gone or is not the token's. @type {Job | undefined} */
  job;
  incarnation = "";
  /** It says why the last attempt to read the status failed, if it did. @type {unknown} */
  error;
  changed = new Notifier();
  /** It tells of the changes that this page has made. */
  wrote = new Notifier();
  refresh = paced(() => this.#read(), 0);

  /**
   * @param {string} name
   * @param {AbortSignal} signal
   */
  constructor(name, signal) {
    this.name = name;
    this.path = jobPath(name);
    poll(this.refresh, 1000, signal);
  }

  async #read() {
    try {
      Object.assign(this, await readJob(this.name), { error: undefined });
    } catch (error) {
      this.error = error;
      if (error instanceof Problem && [401, 403, 404].includes(error.status)) this.job = undefined;
    }
    this.changed.notify();
  }

  /** Has the views show what this page has just changed. */
  noteWrite() {
    this.wrote.notify();
    this.refresh();
  }

  /**
   * Calls `read` now, and whenever the job has a version that it has not reported a success for.
   * @param {() => Promise<boolean>} read
   * @param {AbortSignal} signal
   */
  follow(read, signal) {
    /** @type {number | undefined} */
    let seen;
    const catchUp = paced(async () => {
      const version = this.job?.version;
      if (signal.aborted || this.error || version === seen) return;
      if (await read()) seen = version;
    }, 50);
    this.changed.listen(catchUp, signal);
    catchUp();
  }

  /** Throws if another job has taken this one's name. A change that was meant for this one must not reach that. */
  async checkSame() {
    const shown = this.incarnation;
    const { job, incarnation } = await readJob(this.name);
    if (incarnation !== shown) throw new Error(`The job ${this.name} has been deleted and made again. Nothing was changed.`);
    return job;
  }
}
