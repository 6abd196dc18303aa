/** @import {Entry, Scope} from "./snapshot.js" */
import { Notifier, paced, sleep } from "../lib/async.js";
import { errorText } from "../lib/format.js";
import { call, jobPath } from "./api.js";
import { commits } from "./changelog.js";
import { entryOf, identity, readSnapshot, rowLimit } from "./snapshot.js";

export const commitsKept = 100;
const changesKept = 50;

/** @param {Entry} a @param {Entry} b */
const newestFirst = (a, b) => b.end - a.end || b.start - a.start || (a.id < b.id ? -1 : 1);

/** @type {Record<string, number>} */
const units = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

/** @param {string} duration such as 1h30m */
const milliseconds = (duration) => [...duration.matchAll(/([\d.]+)(ms|[smhd])/g)].reduce((sum, [, n, unit]) => sum + Number(n) * units[unit], 0);

/** A job's rows, always as of one version, and its latest commits. */
export class Replica {
  changed = new Notifier();
  loaded = false;
  error = "";
  version = 0;
  /** @type {string | null} */
  watermark = null;
  /** Oldest first. @type {Commit[]} */
  log = [];
  /** Only rows with `from < end <= through` are held. */
  bounds = { from: -Infinity, through: Infinity };
  /** @type {Scope} */
  scope = {};
  /** @type {Map<string, Entry>} */
  #rows = new Map();
  /** @type {Entry[]} */
  #sorted = [];
  /** Not yet in #sorted. @type {Map<string, Entry>} */
  #fresh = new Map();
  /** The position to resume after, which names this incarnation of the job; "" if there is none. */
  #cursor = "";
  /** Whether the changelog alone keeps the rows current. */
  #complete = true;
  /** How long past its end retention keeps a row. The changelog does not say when it goes. */
  #kept = Infinity;
  #connection = new AbortController();

  /** @param {string} name @param {AbortSignal} signal */
  constructor(name, signal) {
    this.name = name;
    signal.addEventListener("abort", () => this.#connection.abort());
    // A browser has few connections to a server, so a tab out of sight gives up its own.
    document.addEventListener("visibilitychange", () => document.hidden && this.reload(), { signal });
    this.#run(signal);
  }

  /** Newest first. */
  entries() {
    const kept = this.#sorted.filter((entry) => this.#rows.get(entry.id) === entry);
    this.#sorted = kept.concat([...this.#fresh.values()]).sort(newestFirst);
    this.#fresh.clear();
    const expired = Date.parse(this.watermark ?? "") - this.#kept;
    for (let last; (last = this.#sorted.at(-1)) && last.end <= expired; this.#sorted.pop()) this.#rows.delete(last.id);
    return this.#sorted;
  }

  /** Starts again from a snapshot. @param {Scope} scope */
  reload(scope = this.scope) {
    this.scope = scope;
    this.#cursor = "";
    this.#connection.abort();
  }

  /** @param {AbortSignal} signal */
  async #run(signal) {
    while (!signal.aborted) {
      const connection = (this.#connection = new AbortController());
      try {
        if (!document.hidden) await this.#follow(connection.signal);
      } catch (error) {
        if (!connection.signal.aborted) this.error = error instanceof TypeError ? "The connection was lost." : errorText(error);
        this.changed.notify();
      }
      const pause = connection.signal.aborted ? 100 : 1000;
      connection.abort();
      await sleep(pause);
    }
  }

  /** @param {AbortSignal} signal */
  async #follow(signal) {
    let after = this.#cursor;
    if (!after || !this.#complete) {
      after = await this.#load(signal);
      await this.#recall(signal);
    } else {
      await call(jobPath(this.name), { signal }); // a stream would not tell that the job is out of service
    }
    this.error = "";
    this.changed.notify();
    const reread = paced(() => this.#load(signal).then(() => this.changed.notify(), () => signal.aborted || this.reload()), 500);
    for await (const commit of commits(this.name, after, this.#complete ? rowLimit : changesKept, signal)) {
      if (signal.aborted) return;
      if (!commit || (this.#complete && commit.total > commit.changes.length)) return this.reload();
      this.#cursor = commit.id;
      this.log = [...this.log.slice(1 - commitsKept), { ...commit, changes: commit.changes.slice(0, changesKept) }];
      if (this.#complete) this.#apply(commit);
      else reread();
      this.changed.notify();
      if (this.#rows.size > rowLimit * 1.25) return this.reload();
    }
  }

  /** Reads the rows, and returns their position. @param {AbortSignal} signal */
  async #load(signal) {
    const { job, version, position, entries, from, through } = await readSnapshot(this.name, this.scope, signal);
    signal.throwIfAborted();
    this.#rows = new Map(entries.map((entry) => [entry.id, entry]));
    this.#sorted = entries;
    this.#fresh.clear();
    const { emit = "all", lateness = "", retention } = job.spec;
    this.#complete = emit === "all";
    this.#kept = retention ? milliseconds(lateness) + milliseconds(retention) : Infinity;
    this.version = version;
    this.watermark = job.watermark;
    this.bounds = { from, through };
    this.loaded = true;
    return position;
  }

  /** Fills the log with the commits before the snapshot, unless they may be huge. @param {AbortSignal} signal */
  async #recall(signal) {
    const limit = Math.min(this.version, 20);
    this.log = [];
    if (limit === 0 || this.#rows.size > 10_000 || this.bounds.from > -Infinity) return;
    const query = { format: "json", after: this.version - limit, limit };
    /** @type {{commits: Commit[]}} */
    const page = await call(`${jobPath(this.name)}/changelog`, { query, signal }).catch(() => ({ commits: [] }));
    this.log = page.commits.map((commit) => ({ ...commit, total: commit.changes.length, changes: commit.changes.slice(0, changesKept) }));
  }

  /** @param {Commit} commit */
  #apply({ changes, version, watermark }) {
    const { from, through } = this.bounds;
    for (const { before, after } of changes) {
      if (after) {
        const entry = entryOf(after);
        if (entry.end <= from || entry.end > through || this.scope.key?.some((part, i) => after.key[i] !== part)) continue;
        this.#rows.set(entry.id, entry);
        this.#fresh.set(entry.id, entry);
      } else if (before) {
        this.#rows.delete(identity(before));
        this.#fresh.delete(identity(before));
      }
    }
    this.version = version;
    this.watermark = watermark;
  }
}
