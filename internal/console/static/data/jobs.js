// The list of jobs, and their rates.
import { call, readText } from "./api.js";
import { covers, mayReadAll, session } from "./session.js";

/** Reads every page of the list of jobs. */
export async function listJobs() {
  /** @type {JobList[]} */
  const pages = [];
  do pages.push(await call("v1/jobs", { query: { cursor: pages.at(-1)?.next }, signal: AbortSignal.timeout(30_000) }));
  while (pages.at(-1)?.next);
  return { jobs: pages.flatMap((page) => page.jobs), unavailable: pages.flatMap((page) => page.unavailable ?? []) };
}

/**
 * Returns a name that no job has yet: the one that is wanted, or that with a number. It starts with a prefix if the token needs one.
 * @param {string} wanted
 */
export async function freeName(wanted) {
  const { jobs, unavailable } = await listJobs();
  const taken = new Set([...jobs, ...unavailable].map((job) => job.name));
  const prefix = covers(wanted) ? "" : (session.caller?.jobs.find((pattern) => pattern.endsWith("*"))?.slice(0, -1) ?? "");
  let name = prefix + wanted;
  for (let n = 2; taken.has(name); n++) name = `${prefix}${wanted}-${n}`;
  return name;
}

/** @param {Job} job */
export const rowTotal = ({ rows }) => rows.open + rows.closing + rows.final;

export const ratesKept = 45;
const measureEvery = 1900;

/** Works out each job's events a second from the server's metrics, if the token may read those. */
export class Rates {
  /** @type {Map<string, {events: number, rates: number[]}>} */
  #byJob = new Map();
  #measuredAt = -Infinity;

  /**
   * Returns a job's latest rates, oldest first.
   * @param {string} job
   */
  of(job) {
    return this.#byJob.get(job)?.rates ?? [];
  }

  /** Measures, unless it has just done so. */
  async measure() {
    const now = performance.now();
    const elapsed = now - this.#measuredAt;
    if (elapsed < measureEvery || !mayReadAll() || !covers("*")) return;
    this.#measuredAt = now;
    const text = await readText("metrics", { signal: AbortSignal.timeout(10_000) }).catch(() => "");
    /** @type {Map<string, number>} */
    const totals = new Map();
    for (const [, job, value] of text.matchAll(/^errata_events_total\{.*?job="([^"]+)".*\} (\S+)$/gm)) {
      totals.set(job, (totals.get(job) ?? 0) + Number(value));
    }
    this.#byJob = new Map([...totals].map(([job, events]) => {
      const last = this.#byJob.get(job);
      const rates = last ? [...last.rates, (Math.max(0, events - last.events) * 1000) / elapsed] : [];
      return [job, { events, rates: rates.slice(-ratesKept) }];
    }));
  }
}
