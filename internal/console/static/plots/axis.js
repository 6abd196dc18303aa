// The time axis that the chart and the timeline share.
import { svg } from "../lib/dom.js";
import { clock, timeText } from "../lib/time.js";

/** Maps the times `from` and `to` to the pixels `left` and `right`. @typedef {ReturnType<typeof timeAxis>} Axis */

/** @param {number} from @param {number} to @param {number} width */
export function timeAxis(from, to, width) {
  const left = width < 600 ? 62 : 104;
  const right = width - 14;
  const x = (/** @type {number} */ time) => left + ((time - from) / (to - from)) * (right - left);
  return { from, to, width, left, right, x };
}

const day = 86_400_000;
const steps = [1, 10, 100, ...[1, 5, 15, 30, 60, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200].map((s) => s * 1000), day, 2 * day, 7 * day, 14 * day];

/** Grid lines down to `bottom`, with times under them. @param {Axis} axis @param {number} bottom */
export function timeGrid({ from, to, left, right, x }, bottom) {
  const least = ((to - from) * 84) / (right - left);
  const step = steps.find((each) => each >= least) ?? Math.ceil(least / day) * day;
  const marks = [];
  const offset = clock.offsetAt(from);
  for (let local = Math.ceil((from + offset) / step) * step; local - offset <= to; local += step) {
    const time = local - clock.offsetAt(local - offset);
    const [date, hour] = timeText(time).split(" ");
    marks.push(svg("line", { class: "rule", x1: x(time), x2: x(time), y1: 0, y2: bottom }));
    if (x(time) < right - 24) marks.push(svg("text", { x: x(time), y: bottom + 17, "text-anchor": "middle" }, local % day ? hour : date));
  }
  return marks;
}

/** A line at the watermark, over a wash of the time behind it. @param {Axis} axis @param {string | null} watermark @param {number} bottom */
export function watermarkLine({ left, right, x }, watermark, bottom, labelled = false) {
  if (!watermark) return [];
  const exact = x(Date.parse(watermark));
  const at = Math.max(left, Math.min(right, exact));
  const flipped = at > (left + right) / 2;
  const label = `${exact < left ? "← " : ""}watermark ${timeText(watermark)}${exact > right ? " →" : ""}`;
  return [
    svg("rect", { class: "passed", x: left, width: at - left, height: bottom }),
    at === exact && svg("line", { class: "watermark", x1: at, x2: at, y1: 0, y2: bottom }),
    labelled && svg("text", { class: "watermark", x: at + (flipped ? -6 : 6), y: 14, "text-anchor": flipped ? "end" : "start" },
      right - left < 420 ? label.replace(/ \d{4}-\S+/, "") : label),
  ];
}
