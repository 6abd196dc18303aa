// Windows as bars, a lane for each key. Bars too small to tell apart are drawn as one.
/** @import {Axis} from "./axis.js" */
/** @import {Lane} from "./plots.js" */
/** @import {Target} from "./chart.js" */
/** @import {Entry} from "./entry.js" */
import { entryOf } from "./entry.js";
import { svg } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { timeGrid, watermarkLine } from "./axis.js";

const top = 22;
const laneHeight = 38;
const barHeight = 22;
const trackLimit = 4;

/** @param {Axis} axis @param {Entry} entry */
const extent = ({ x, left, right }, { start, end }) => ({ x1: Math.max(left, x(start)), x2: Math.min(right, x(end)) });

/** Puts windows that overlap on separate tracks. @param {Entry[]} entries ordered by end @param {Axis} axis */
function arrange(entries, axis) {
  /** @type {{end: number, bars: {x1: number, x2: number, entry: Entry, windows: number}[]}[]} */
  const tracks = [];
  for (const entry of entries) {
    let track = tracks.find(({ end }) => end <= entry.start);
    if (!track && tracks.length < trackLimit) tracks.push((track = { end: 0, bars: [] }));
    track ??= tracks.reduce((a, b) => (b.end < a.end ? b : a));
    track.end = entry.end;
    const { x1, x2 } = extent(axis, entry);
    const last = track.bars.at(-1);
    const tiny = last && x2 - last.x2 < 4 && x1 - last.x2 < 2;
    if (tiny && (last.entry.row.phase === entry.row.phase || x2 - last.x1 < 2)) Object.assign(last, { x2, windows: last.windows + 1 });
    else track.bars.push({ x1, x2, entry, windows: 1 });
  }
  return tracks;
}

/**
 * Rows that `changes` deleted leave a dashed trace. With `animate`, the rows that took their place grow out of them.
 * @param {Lane[]} lanes @param {Axis} axis @param {string | null} watermark @param {Change[]} changes @param {boolean} animate
 */
export function drawTimeline(lanes, axis, watermark, changes, animate) {
  const bottom = top + lanes.length * laneHeight;
  const gone = changes.flatMap(({ before, after }) => (before && !after ? entryOf(before) : []));
  const born = new Set(changes.flatMap(({ before, after }) => (after && !before ? entryOf(after).id : [])));
  /** @type {Target[]} */
  const targets = [];
  const drawn = lanes.map(({ label, entries }, lane) => {
    const y = top + lane * laneHeight + 4;
    const traces = gone.filter((entry) => entry.label === label && entry.end > axis.from && entry.start < axis.to).map((entry) => extent(axis, entry));
    const tracks = arrange(entries, axis);
    const height = barHeight / tracks.length;
    const bars = tracks.flatMap((track, i) => track.bars.flatMap(({ x1, x2, entry, windows }) => {
      if (windows === 1) targets.push({ x1, x2, y: y + (i + 0.5) * height, entry });
      const width = Math.max(2, x2 - x1 - 1.5);
      const bar = svg("rect", { class: `bar ${entry.row.phase}${width < 8 ? " thin" : windows > 1 ? " many" : ""}`, x: x1, y: y + i * height, width, height: height - 1, rx: width < 8 ? 1 : 4 });
      const source = born.has(entry.id) && traces.find((trace) => trace.x1 < x2 && x1 < trace.x2);
      if (source && animate) bar.animate({ x: [`${source.x1}px`, `${x1}px`], width: [`${source.x2 - source.x1}px`, `${width}px`] }, { duration: 700, easing: "ease-in-out" });
      const roomy = tracks.length === 1 && width > 22;
      const text = windows > 1 ? plural(windows, "window") : width > 80 ? plural(entry.row.count, "event") : String(entry.row.count);
      return [bar, roomy && width > text.length * 7 && svg("text", { class: `inside ${entry.row.phase}`, x: x1 + width / 2, y: y + 14.5, "text-anchor": "middle" }, text)];
    }));
    const room = Math.floor((axis.left - 28) / 6.6);
    return svg("g", { class: `lane s${lane}` },
      svg("circle", { cx: 16, cy: y + 11, r: 4 }),
      svg("text", { class: "name", x: 25, y: y + 15 }, svg("title", {}, label), label.length > room ? `…${label.slice(1 - room)}` : label),
      bars,
      traces.map(({ x1, x2 }) => svg("rect", { class: "trace", x: x1, y: y + barHeight + 2, width: Math.max(2, x2 - x1 - 1.5), height: 5, rx: 2 })));
  });
  const picture = svg("svg", { class: "timeline", height: bottom + 26, role: "img", "aria-label": "Windows over time, coloured by phase. The table has the same rows." },
    timeGrid(axis, bottom), watermarkLine(axis, watermark, bottom, true), drawn);
  return { picture, targets };
}
