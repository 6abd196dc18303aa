// A job's page: its status, and tabs that share one replica.
import { jobs } from "../data/jobs.js";
import { Replica } from "../data/replica.js";
import { fill, h, update } from "../lib/dom.js";
import { specText } from "../lib/format.js";
import { alerts, stats } from "../views/summary.js";
import { detailsTab } from "./details.js";
import { logTab } from "./log.js";
import { refusedTab } from "./refused.js";
import { rowsTab } from "./rows.js";
import { tourBar } from "./tour.js";

/** `job` is the latest status. @typedef {{job: Job, replica: Replica}} Context */

/** @type {[string, (context: Context, signal: AbortSignal) => HTMLElement][]} */
const tabs = [["Rows", rowsTab], ["Changelog", logTab], ["Refused", refusedTab], ["Details", detailsTab]];

/** @param {string} name @param {AbortSignal} signal */
export function jobView(name, signal) {
  const replica = new Replica(name, signal);
  const tags = h("p", { class: "tags" });
  const numbers = h("div", { class: "card" });
  const trouble = h("div", { role: "status" });
  const warnings = h("div", { class: "stack", role: "status" });
  const panel = h("div");
  const links = tabs.map(([label]) => h("a", { href: `#/jobs/${name}/${label.toLowerCase()}` }, label));
  /** @type {Context | undefined} */
  let context;
  let tab = new AbortController();

  function showTab() {
    if (!context) return;
    const index = Math.max(0, links.findIndex((link) => link.hash === location.hash));
    links.forEach((link, i) => (link.ariaCurrent = i === index ? "page" : null));
    tab.abort();
    tab = new AbortController();
    fill(panel, tabs[index][1](context, tab.signal));
  }
  function showTrouble() {
    const down = jobs.unavailable.find((job) => job.name === name);
    const text = down ? `This job is out of service: ${down.detail}` : jobs.state === "offline" ? jobs.error : replica.error;
    update(trouble, text && h("p", { class: "notice bad" }, text, h("small", {}, replica.loaded ? `Showing version ${replica.version}, and trying again.` : "Trying again.")));
  }
  function showStatus() {
    showTrouble();
    const job = jobs.all.find((each) => each.name === name);
    if (!job) return;
    update(tags, h("span", { class: "muted" }, specText(job.spec)), alerts(job));
    update(warnings, job.warnings?.map((warning) => h("p", { class: "notice" }, warning)));
    update(numbers, stats(job));
    const same = context && JSON.stringify(context.job.spec) === JSON.stringify(job.spec);
    context = Object.assign(context ?? { replica }, { job });
    if (!same) showTab();
  }
  jobs.changed.listen(showStatus, signal);
  replica.changed.listen(showTrouble, signal);
  addEventListener("hashchange", showTab, { signal });
  signal.addEventListener("abort", () => tab.abort());
  jobs.refresh();
  showStatus();
  return h("div", { class: "stack" },
    h("header", { class: "heading" }, h("h1", {}, name), tags),
    trouble, warnings, numbers, tourBar(replica, signal), h("nav", { class: "tabs", "aria-label": "Views of the job" }, links), panel);
}
