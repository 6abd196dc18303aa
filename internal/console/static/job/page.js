// A job's page: its status, one of its tabs, and any row that is open. The address says which.
import { addressWith, identity, openRow, readAddress } from "../data/address.js";
import { hasStatus } from "../data/api.js";
import { Rates } from "../data/jobs.js";
import { may, mayReadAll } from "../data/session.js";
import { specText, writableInputs } from "../data/spec.js";
import { JobWatch } from "../data/watch.js";
import { loadEvents } from "../edit/load.js";
import { rebuilder } from "../lib/async.js";
import { fill, h, keepingFocus, update } from "../lib/dom.js";
import { count, errorText } from "../lib/format.js";
import { clock } from "../lib/time.js";
import { button, cautions, empty, loading, problem } from "../lib/widgets.js";
import { manageTab } from "../manage/tab.js";
import { taskBar } from "../manage/task.js";
import { explain } from "../rows/explain.js";
import { rowsTab } from "../rows/tab.js";
import { alerts, stats } from "../views/summary.js";
import { detailsTab } from "./details.js";
import { logTab } from "./log.js";
import { receiptBar } from "./receipt.js";
import { refusedTab } from "./refused.js";
import { tourBar } from "./tour.js";

/**
 * What a part of the page is built with. It is built anew when the job's spec changes, so `job` has the present one.
 * @typedef {{watch: JobWatch, job: Job, signal: AbortSignal}} Context
 */

/** @type {{name: string, title: string, isOffered: () => boolean, build: (context: Context) => HTMLElement}[]} */
const tabs = [
  { name: "rows", title: "Rows", isOffered: () => may("read"), build: rowsTab },
  { name: "changelog", title: "Changelog", isOffered: () => may("read"), build: logTab },
  { name: "refused", title: "Refused", isOffered: mayReadAll, build: refusedTab },
  { name: "details", title: "Details", isOffered: () => true, build: detailsTab },
  { name: "manage", title: "Manage", isOffered: () => mayReadAll() || may("write"), build: manageTab },
];

/**
 * The tabs, and the row that is open above them.
 * @param {JobWatch} watch
 * @param {AbortSignal} signal
 */
function tabbed(watch, signal) {
  const offered = tabs.filter((tab) => tab.isOffered());
  const links = offered.map((tab) => h("a", {}, tab.title));
  const panel = h("div");
  const rebuildTab = rebuilder(signal);
  const rebuildRow = rebuilder(signal);
  function show() {
    const { job } = watch;
    const address = readAddress();
    if (!job || address.job !== watch.name) return;
    const current = offered.find((tab) => tab.name === address.tab) ?? offered[0];
    links.forEach((link, i) => {
      link.href = addressWith({ row: undefined }, offered[i].name);
      link.ariaCurrent = offered[i] === current ? "page" : null;
    });
    const view = [addressWith({ row: undefined }, current.name), job.spec];
    rebuildTab(view, (life) => keepingFocus(panel, () => fill(panel, current.build({ watch, job, signal: life }))));
    const row = may("read") ? openRow() : undefined;
    rebuildRow([view, row && identity(row)], (life) => row && explain({ watch, job, signal: life }, row));
  }
  watch.changed.listen(show, signal);
  addEventListener("hashchange", show, { signal });
  show();
  return [h("nav", { class: "tabs", "aria-label": "Views of the job" }, links), panel];
}

/**
 * @param {JobWatch} watch
 * @param {Job} job
 * @param {AbortSignal} signal
 */
function jobPage(watch, job, signal) {
  const rates = new Rates();
  const tags = h("p", { class: "tags" });
  const trouble = h("div");
  const warnings = h("div", { class: "stack" });
  const numbers = h("div", { class: "card" });
  function showStatus() {
    if (!watch.job) return;
    clock.use(readAddress().query.get("tz") || watch.job.spec.timezone || "UTC");
    update(tags, h("span", { class: "muted" }, specText(watch.job.spec)), alerts(watch.job));
    update(warnings, cautions(watch.job.warnings));
    update(numbers, stats(watch.job, rates.of(watch.name)));
    update(trouble, Boolean(watch.error) && problem(`${errorText(watch.error)} What is shown is out of date: it is of version ${count(watch.job.version)}.`));
    live.classList.toggle("stale", Boolean(watch.error));
    rates.measure();
  }
  const live = h("div", { class: "stack" });
  watch.changed.listen(showStatus, signal);
  addEventListener("hashchange", showStatus, { signal });
  showStatus();
  fill(live, warnings, numbers, taskBar(watch, signal), tourBar(watch, signal), receiptBar(watch.name, signal), tabbed(watch, signal));
  const mayLoad = may("write") && writableInputs(job.spec).length > 0;
  return [h("header", { class: "heading" }, h("h1", {}, watch.name), tags, mayLoad && button("Load events", () => loadEvents(watch), "end")), trouble, live];
}

/**
 * What stands in for a job that cannot be shown.
 * @param {JobWatch} watch
 */
function absence({ name, error }) {
  const back = h("a", { href: "#/" }, "See the jobs");
  const heading = h("h1", {}, name);
  if (!error) return [heading, loading()];
  if (hasStatus(error, 404)) return [heading, empty("There is no such job", "It may have been deleted. ", back)];
  return [heading, problem(error), empty("The job cannot be shown", "The console keeps trying. ", back)];
}

/**
 * @param {string} name
 * @param {AbortSignal} signal
 */
export function jobView(name, signal) {
  const watch = new JobWatch(name, signal);
  const page = h("div", { class: "stack" });
  const rebuild = rebuilder(signal);
  function show() {
    const { job, incarnation, error } = watch;
    rebuild(job ? [incarnation] : [error && errorText(error)], (life) => {
      // A dialog that is open was meant for the job as it was.
      for (const dialog of page.firstChild ? document.querySelectorAll("dialog") : []) dialog.close();
      fill(page, job ? jobPage(watch, job, life) : absence(watch));
    });
  }
  watch.changed.listen(show, signal);
  show();
  return page;
}
