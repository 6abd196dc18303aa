// One value over time, a line for each key. It draws at most two points for every two pixels.
/** @import {Axis} from "./axis.js" */
/** @import {Lane} from "./plots.js" */
/** @import {Entry} from "./entry.js" */
import { svg } from "../lib/dom.js";
import { rounded } from "../lib/format.js";
import { timeGrid, watermarkLine } from "./axis.js";

const top = 12;
const bottom = 176;

/** A shape on a plot that stands for a row. @typedef {{x1: number, x2: number, y: number, entry: Entry}} Target */

/** Keeps the lowest and highest points of each column. @template {{x: number, value: number}} P @param {P[]} points ordered by x */
function thin(points) {
  /** @type {Map<number, P[]>} */
  const columns = new Map();
  for (const point of points) {
    const [low, high] = columns.get(point.x >> 1) ?? [point, point];
    columns.set(point.x >> 1, [point.value < low.value ? point : low, point.value > high.value ? point : high]);
  }
  return [...new Set([...columns.values()].flat())].sort((a, b) => a.x - b.x);
}

/** Round limits around the values and zero. @param {number[]} values */
function scale(values) {
  const low = values.reduce((a, b) => Math.min(a, b), 0);
  const high = values.reduce((a, b) => Math.max(a, b), 0) || (low ? 0 : 1);
  const least = Math.max(high / 4 - low / 4, 1e-300);
  const step = [1, 2, 5, 10].map((n) => n * 10 ** Math.floor(Math.log10(least))).find((n) => n >= least) ?? least;
  const first = Math.floor(low / step);
  return Array.from({ length: Math.max(1, Math.ceil(high / step) - first) + 1 }, (_, i) => (first + i) * step);
}

/** @param {Lane[]} lanes @param {Axis} axis @param {(row: Row) => number} measure NaN for no value @param {string | null} watermark */
export function drawChart(lanes, axis, measure, watermark) {
  const series = lanes.map(({ entries }) => thin(entries
    .map((entry) => ({ entry, x: axis.x((entry.start + entry.end) / 2), value: measure(entry.row) }))
    .filter(({ x, value }) => Number.isFinite(value) && x >= axis.left && x <= axis.right)));
  const ticks = scale(series.flat().map(({ value }) => value));
  const y = (/** @type {number} */ value) => bottom - ((value - ticks[0]) / (ticks[ticks.length - 1] - ticks[0])) * (bottom - top);
  const picture = svg("svg", { class: "chart", height: bottom + 26, role: "img", "aria-label": "The chosen value over time, by key. The table has the same rows." },
    timeGrid(axis, bottom),
    ticks.map((tick) => [
      svg("line", { class: tick ? "rule" : "zero", x1: axis.left, x2: axis.right, y1: y(tick), y2: y(tick) }),
      svg("text", { x: axis.left - 10, y: y(tick) + 4, "text-anchor": "end" }, rounded(tick)),
    ]),
    watermarkLine(axis, watermark, bottom),
    series.map((points, i) => svg("g", { class: `series s${i}` },
      svg("polyline", { points: points.map(({ x, value }) => `${x.toFixed(1)},${y(value).toFixed(1)}`).join(" ") }),
      points.length < axis.width / 16 && points.map(({ x, value }) => svg("circle", { cx: x, cy: y(value), r: 3 })))),
    series.every((points) => !points.length) && svg("text", { x: axis.width / 2, y: bottom / 2, "text-anchor": "middle" }, "No numbers to draw here"));
  return { picture, targets: series.flat().map(({ x, value, entry }) => ({ x1: x, x2: x, y: y(value), entry })) };
}
