// The chart, the timeline and the table, which show the same filtered rows.
/** @import {Context} from "./page.js" */
/** @import {Entry} from "../data/snapshot.js" */
import { jobs, rowTotal } from "../data/jobs.js";
import { paced } from "../lib/async.js";
import { h, update } from "../lib/dom.js";
import { count, keyName, plural, timeText } from "../lib/format.js";
import { empty } from "../lib/widgets.js";
import { phases } from "../views/summary.js";
import { explain } from "./explain.js";
import { rowGrid } from "./grid.js";
import { plots } from "./plots.js";

/** Chooses which rows of a large job to load. @param {Context} context */
function scopeForm({ replica }) {
  const from = h("input", { type: "datetime-local", step: 1, max: "9999-12-31T23:59" });
  const key = h("input", { placeholder: "any" });
  /** @param {Event} event */
  function load(event) {
    event.preventDefault();
    replica.reload({ from: from.value ? `${from.value}Z` : undefined, key: key.value ? key.value.split(" / ") : undefined });
  }
  return h("form", { class: "actions", onsubmit: load }, h("label", {}, "Ending after ", from), h("label", {}, "Exact key ", key), h("button", {}, "Load"));
}

/** @param {Context} context @param {number} held */
function scopeText({ job, replica: { bounds, scope } }, held) {
  const limit = (/** @type {string} */ words, /** @type {number} */ time) => Number.isFinite(time) && `${words} ${timeText(new Date(time).toISOString())}`;
  const limits = [scope.key && `of the key ${scope.key.join(" / ")}`, limit("ending after", bounds.from), limit("stopping among those that end at", bounds.through)].filter(Boolean);
  return limits.length > 0 && `Loaded ${count(held)} of ${plural(rowTotal(job), "row")}: ${limits.join(", ")}.`;
}

/** The aggregates; with no window, the first fields of the newest rows. @param {Spec} spec @param {Entry[]} entries */
function valueNames(spec, entries) {
  if (spec.window) return Object.keys(spec.aggregates ?? {});
  return [...new Set(entries.slice(0, 200).flatMap(({ row }) => Object.keys(row.values)))].slice(0, 24);
}

/** @param {Context} context @param {AbortSignal} signal */
export function rowsTab(context, signal) {
  const { replica } = context;
  const open = (/** @type {Row} */ row) => explain(context, row);
  const redraw = paced(draw, 150);
  const key = h("input", { type: "search", placeholder: `Filter by ${keyName(context.job.spec) || "key"}`, "aria-label": "Filter by key", oninput: redraw });
  const phase = h("select", { "aria-label": "Phase", onchange: redraw }, h("option", { value: "" }, "Every phase"), phases.map((name) => h("option", {}, name)));
  const total = h("span", { class: "muted total" });
  const loaded = h("p");
  const scope = h("div", { class: "notice stack", hidden: true }, loaded, scopeForm(context));
  const nothing = h("div", { class: "card" });
  const charts = plots(replica, open, signal);
  const grid = rowGrid(context.job.spec, open);
  const content = h("div", { class: "stack" }, charts.element, grid.element);

  function draw() {
    const all = replica.entries();
    const text = key.value.toLowerCase();
    const entries = text || phase.value
      ? all.filter(({ label, row }) => (!phase.value || row.phase === phase.value) && label.toLowerCase().includes(text))
      : all;
    const bounded = scopeText(context, all.length);
    update(loaded, bounded);
    scope.hidden = !bounded;
    update(total, replica.loaded && `${plural(entries.length, "row")} at version ${count(replica.version)}`);
    content.hidden = entries.length === 0;
    update(nothing, content.hidden && (
      !replica.loaded ? empty("Loading rows…")
      : all.length || bounded ? empty("No row matches")
      : empty("No rows yet", "Post events to ", h("code", {}, new URL(`v1/jobs/${replica.name}/events`, location.href).href))));
    if (content.hidden) return;
    const names = valueNames(context.job.spec, all);
    charts.show(entries, names);
    grid.show(entries, names);
  }
  replica.changed.listen(redraw, signal);
  // The job's total of rows comes with its status, which may arrive after the rows do.
  jobs.changed.listen(() => scope.hidden || update(loaded, scopeText(context, replica.entries().length)), signal);
  queueMicrotask(redraw); // once it is in the document, and has a width
  return h("div", { class: "stack" }, scope, h("div", { class: "actions filters" }, key, phase, total), nothing, content);
}
