// Polls the jobs' statuses, and works out their rates from /metrics.
import { Notifier, paced } from "../lib/async.js";
import { errorText } from "../lib/format.js";
import { call, hasStatus, readText, tokens } from "./api.js";

const pollEvery = 2000;
export const ratesKept = 45;

/** @typedef {{at: number, events: number, version: number, commitRate: number, eventRates: number[]}} Meter */

export const jobs = {
  /** @type {"connecting" | "live" | "offline" | "locked"} */
  state: "connecting",
  error: "",
  loaded: false,
  /** @type {Job[]} */
  all: [],
  /** @type {{name: string, detail: string}[]} */
  unavailable: [],
  /** Rates are per second. @type {Map<string, Meter>} */
  meters: new Map(),
  changed: new Notifier(),
  refresh: paced(read, 300),
  poll() {
    jobs.refresh();
    setInterval(() => document.hidden || jobs.refresh(), pollEvery);
    document.addEventListener("visibilitychange", jobs.refresh);
    tokens.changed.listen(jobs.refresh);
  },
};

async function read() {
  try {
    /** @type {any[]} */
    const pages = [];
    do pages.push(await call("v1/jobs", { query: { cursor: pages.at(-1)?.next }, signal: AbortSignal.timeout(30_000) }));
    while (pages.at(-1).next);
    jobs.all = pages.flatMap((page) => page.jobs);
    jobs.unavailable = pages.flatMap((page) => page.unavailable ?? []);
    jobs.state = "live";
    jobs.loaded = true;
    await measure().catch(() => jobs.meters.clear());
  } catch (error) {
    jobs.state = hasStatus(error, 401) ? "locked" : "offline";
    if (jobs.state === "locked") Object.assign(jobs, { all: [], unavailable: [], loaded: false });
    jobs.error = errorText(error);
    jobs.meters.clear();
  }
  jobs.changed.notify();
}

let measuredAt = -Infinity;

async function measure() {
  const at = performance.now();
  if (at - measuredAt < pollEvery * 0.75) return;
  measuredAt = at;
  const text = await readText("metrics", { signal: AbortSignal.timeout(10_000) });
  const totals = new Map();
  for (const [, name, value] of text.matchAll(/^errata_events_total\{.*?job="([^"]+)".*\} (\S+)$/gm)) {
    totals.set(name, (totals.get(name) ?? 0) + Number(value));
  }
  jobs.meters = new Map(jobs.all.map(({ name, version }) => {
    const events = totals.get(name) ?? 0;
    const last = jobs.meters.get(name);
    const rate = (/** @type {number} */ growth) => (last ? (Math.max(0, growth) * 1000) / (at - last.at) : 0);
    const eventRates = last ? [...last.eventRates, rate(events - last.events)].slice(-ratesKept) : [];
    return [name, { at, events, version, eventRates, commitRate: rate(version - (last?.version ?? 0)) }];
  }));
}

/** @param {Job} job */
export const rowTotal = ({ rows }) => rows.open + rows.closing + rows.final;
