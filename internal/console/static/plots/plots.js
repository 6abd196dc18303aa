// Gives the chart and the timeline one range of time and one page of keys.
/** @import {Entry} from "./entry.js" */
import { story } from "../job/changes.js";
import { paced } from "../lib/async.js";
import { h, update } from "../lib/dom.js";
import { count, field } from "../lib/format.js";
import { Exact } from "../lib/json.js";
import { phases } from "../views/summary.js";
import { timeAxis } from "./axis.js";
import { drawChart } from "./chart.js";
import { entryOf } from "./entry.js";
import { surface } from "./surface.js";
import { drawTimeline } from "./timeline.js";

/** A key's rows in sight, by end. @typedef {{label: string, entries: Entry[]}} Lane */

const lanesShown = 8;
const calm = matchMedia("(prefers-reduced-motion: reduce)");

/** For drawing only. @param {unknown} value */
const approximate = (value) => (typeof value === "number" || value instanceof Exact || (typeof value === "string" && value) ? Number(value) : NaN);

/** The job's watermark at the rows' version, and the changes of that version. @typedef {{version: number, watermark: string | null, changes: Change[]}} Moment */

/**
 * @param {(row: Row) => void} open
 * @param {AbortSignal} signal
 */
export function plots(open, signal) {
  /** @type {Moment} */
  let moment = { version: 0, watermark: null, changes: [] };
  /** @type {Entry[]} */
  let entries = [];
  /** @type {string[]} */
  let labels = [];
  let whole = [0, 1];
  /** Until there is one, the plots follow the rows. @type {number[] | undefined} */
  let chosen;
  let axis = timeAxis(0, 1, 1000);
  let page = 0;
  /** The version that was drawn last. A later one is animated. @type {number | undefined} */
  let drawn;
  const redraw = paced(draw, 16);

  /** @param {number} from @param {number} span */
  function look(from, span) {
    const start = Math.max(whole[0], Math.min(from, whole[1] - span));
    chosen = span < whole[1] - whole[0] ? [start, start + span] : undefined;
    axis = timeAxis((chosen ?? whole)[0], (chosen ?? whole)[1], axis.width);
    redraw();
  }
  /** @param {number} pixels */
  function pan(pixels) {
    const span = axis.to - axis.from;
    look(axis.from + (span * pixels) / (axis.right - axis.left), span);
  }
  /** @param {number} factor */
  function zoom(factor, x = (axis.left + axis.right) / 2) {
    const span = Math.max(10, (axis.to - axis.from) * factor);
    look(axis.from + ((axis.to - axis.from - span) * (x - axis.left)) / (axis.right - axis.left), span);
  }
  /** @param {number} by */
  function turn(by) {
    page = Math.max(0, page + by);
    redraw();
  }
  const button = (/** @type {string} */ text, /** @type {string} */ label, /** @type {() => void} */ onclick) =>
    h("button", { class: "small", "aria-label": label, title: label, onclick }, text);

  const [chart, timeline] = [surface({ open, pan, zoom }), surface({ open, pan, zoom })];
  const value = h("select", { "aria-label": "Value to chart" });
  /** @type {string | undefined} */
  let picked;
  value.onchange = () => {
    picked = value.value;
    redraw();
  };
  const legend = h("span", { class: "legend" });
  const caption = h("p", { class: "story" });
  const pages = h("span", { class: "muted" });
  const pager = h("span", { class: "actions" }, pages, button("‹", "Previous keys", () => turn(-1)), button("›", "Next keys", () => turn(1)));
  const element = h("section", { class: "card plots" },
    h("div", { class: "title" }, h("h2", {}, "The listed rows"), caption,
      h("span", { class: "legend" }, [...phases, "trace"].map((phase) => h("span", { class: phase }, phase === "trace" ? "just replaced" : phase))),
      pager,
      h("span", { class: "actions" }, button("−", "Zoom out", () => zoom(2)), button("+", "Zoom in", () => zoom(0.5)), button("Fit", "Fit all rows", () => zoom(1e15)))),
    timeline.element,
    h("div", { class: "title" }, h("h2", {}, "Over time"), value, legend),
    chart.element);

  function draw() {
    if (!element.clientWidth) return;
    const [from, to] = chosen ?? whole;
    axis = timeAxis(from, to, element.clientWidth);
    page = Math.max(0, Math.min(page, Math.ceil(labels.length / lanesShown) - 1));
    const first = page * lanesShown;
    /** @type {Map<string, Lane>} */
    const byLabel = new Map(labels.slice(first, first + lanesShown).map((label) => [label, { label, entries: [] }]));
    for (const entry of entries) if (entry.end > from && entry.start < to) byLabel.get(entry.label)?.entries.push(entry);
    const lanes = [...byLabel.values()];
    for (const lane of lanes) lane.entries.reverse();

    const name = value.value.slice(1);
    chart.show(drawChart(lanes, axis, (row) => (value.value ? approximate(field(row.values, name)) : row.count), moment.watermark));
    timeline.show(drawTimeline(lanes, axis, moment.watermark, moment.changes, moment.version > (drawn ?? Infinity) && !calm.matches));
    drawn = moment.version;
    update(caption, story(moment.changes));
    update(legend, lanes.map(({ label }, i) => h("span", { class: `s${i}` }, label.slice(0, 28))));
    update(pages, `Keys ${count(first + 1)}–${count(first + lanes.length)} of ${count(labels.length)}`);
    pager.hidden = labels.length <= lanesShown;
  }
  const resized = new ResizeObserver(() => element.clientWidth === axis.width || redraw());
  resized.observe(element);
  signal.addEventListener("abort", () => resized.disconnect());

  return {
    element,
    /**
     * @param {Row[]} rows at least one
     * @param {string[]} names those of the values
     * @param {Moment} at
     */
    show(rows, names, at) {
      moment = at;
      entries = rows.map(entryOf).sort((a, b) => b.end - a.end || b.start - a.start);
      labels = [...new Set(entries.map(({ label }) => label))].sort();
      const [from, to] = [entries.reduce((least, { start }) => Math.min(least, start), Infinity), entries[0].end];
      const margin = Math.max(5, (to - from) * 0.02);
      whole = [from - margin, to + margin];
      const numeric = names.filter((name) => entries.slice(0, 500).some(({ row }) => !Number.isNaN(approximate(field(row.values, name)))));
      update(value, numeric.map((name) => h("option", { value: `.${name}` }, name)), h("option", { value: "" }, "events"));
      value.selectedIndex = Math.max(0, [...value.options].findIndex((option) => option.value === picked));
      draw();
    },
  };
}
