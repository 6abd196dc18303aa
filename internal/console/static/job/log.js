// The changelog, newest first.
/** @import {Context} from "./page.js" */
/** @import {JobWatch} from "../data/watch.js" */
import { addressWith, rowQuery } from "../data/address.js";
import { call, hasStatus } from "../data/api.js";
import { fill, h } from "../lib/dom.js";
import { count, plural, stampText } from "../lib/format.js";
import { PagedList } from "../lib/list.js";
import { clock, timeText } from "../lib/time.js";
import { button, checkable, empty } from "../lib/widgets.js";
import { showEvent } from "../rows/event.js";
import { keyFilter } from "../rows/filters.js";
import { changeItem, story } from "./changes.js";

const commitsPerPage = 16;
const changesShown = 8;

/**
 * Reads the commits up to a version, newest first. Near the start of what is kept, it finds fewer.
 * @param {JobWatch} watch
 * @param {number} last
 */
async function readCommits(watch, last) {
  for (let limit = Math.min(commitsPerPage, last); limit > 0; limit >>= 1) {
    const query = { format: "json", key: rowQuery().key, after: last - limit, limit, max_changes: changesShown };
    try {
      /** @type {{commits: Commit[]}} */
      const { commits } = await call(`${watch.path}/changelog`, { query });
      if (commits.length === limit) return { items: commits.reverse(), next: last > limit ? String(last - limit) : undefined };
    } catch (error) {
      if (!hasStatus(error, 410)) throw error;
    }
  }
  return { items: [] };
}

/**
 * @param {JobWatch} watch
 * @param {Commit} commit
 */
function commitItem(watch, commit) {
  const { version, changes, truncated, watermark } = commit;
  /** @param {Change} change */
  const build = ({ op, before, after, cause }) => changeItem({ op, before, after, cause }, { isLinked: true, openEvent: (id) => showEvent(watch, id) });
  const body = h("div", {}, h("ol", { class: "list" }, changes.map(build)), truncated && h("p", {}, button("Show all its changes", showAll, "small")));

  /** @param {string} [cursor] */
  async function read(cursor) {
    /** @type {{changes: Change[], next?: string}} */
    const page = await call(`${watch.path}/history`, { query: { key: rowQuery().key, as_of: version, newest_first: true, limit: 100, cursor } });
    const items = page.changes.filter((change) => change.version === version);
    return { items, next: items.length === page.changes.length ? page.next : undefined };
  }
  function showAll() {
    const all = new PagedList({ read, build, none: "They are no longer kept." });
    fill(body, all.element);
    all.reload();
  }
  return h("li", { class: "card commit" },
    h("div", { class: "title" },
      h("h2", {}, h("a", { href: addressWith({ as_of: String(version), as_of_time: undefined }, "rows"), title: "The rows as of this version" }, `Version ${count(version)}`)),
      h("span", { class: "muted" }, [`${truncated ? "over " : ""}${plural(changes.length, "change")}`, stampText(commit)].filter(Boolean).join(" · ")),
      h("span", { class: "story" }, story(changes)),
      watermark && h("span", { class: "muted" }, `watermark ${timeText(watermark)}`)),
    body);
}

/** @param {Context} context */
export function logTab({ watch, job, signal }) {
  const paused = h("input", { type: "checkbox", name: "paused", onchange: () => watch.refresh() });
  const list = new PagedList({
    read: (cursor) => readCommits(watch, Number(cursor ?? watch.job?.version ?? 0)),
    build: (commit) => commitItem(watch, commit),
    none: h("div", { class: "card" }, empty("No commits to show", "Each write appears here. The changelog starts again after a migration or an erasure.")),
    more: "Show older commits",
    onMore: () => (paused.checked = true),
  });
  list.element.classList.add("commits");
  list.element.addEventListener("click", (event) => event.target instanceof HTMLButtonElement && (paused.checked = true));
  watch.follow(async () => !paused.checked && list.reload(), signal);
  return h("div", { class: "stack" },
    keyFilter(job),
    h("div", { class: "actions" }, checkable("Pause", paused), h("span", { class: "muted" }, `Newest first. Times are in ${clock.zone}. This job emits ${job.spec.emit ?? "all"} rows.`)),
    list.element);
}
