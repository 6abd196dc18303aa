/** @import {Target} from "./chart.js" */
import { fill, h } from "../lib/dom.js";
import { keyText } from "../lib/format.js";
import { spanText } from "../lib/time.js";
import { badge } from "../lib/widgets.js";
import { valueList } from "../job/changes.js";

/**
 * Holds a plot, and takes its hovers, clicks, drags and keys.
 * @param {{open: (row: Row) => void, pan: (pixels: number) => void, zoom: (factor: number, x?: number) => void}} on
 */
export function surface(on) {
  /** @type {Target[]} */
  let targets = [];
  /** @type {{x: number, moved: boolean} | undefined} */
  let drag;
  const tip = h("div", { class: "tip", hidden: true });
  const element = h("div", { class: "surface", tabindex: 0, role: "group", "aria-label": "Plot. Arrows pan, plus and minus zoom." });

  /** @param {MouseEvent} event */
  function locate(event) {
    const box = element.getBoundingClientRect();
    const [x, y] = [event.clientX - box.left, event.clientY - box.top];
    const distance = (/** @type {Target} */ t) => Math.hypot(Math.max(0, t.x1 - x, x - t.x2), t.y - y);
    return { x, y, row: targets.filter((t) => distance(t) < 18).sort((a, b) => distance(a) - distance(b))[0]?.entry.row };
  }
  element.onpointerdown = (event) => {
    drag = { x: event.clientX, moved: false };
    element.setPointerCapture(event.pointerId);
  };
  element.onpointermove = (event) => {
    if (drag && event.buttons && (drag.moved || Math.abs(event.clientX - drag.x) > 5)) {
      on.pan(drag.x - event.clientX);
      drag = { x: event.clientX, moved: true };
    }
    const { x, y, row } = locate(event);
    tip.hidden = !row || event.buttons > 0;
    if (!row) return;
    fill(tip, h("strong", {}, keyText(row.key), " ", badge(row.phase)), h("span", { class: "muted" }, spanText(row)), valueList(row, row));
    tip.style.translate = `${Math.max(0, Math.min(x + 14, element.clientWidth - tip.offsetWidth))}px ${y + 16}px`;
  };
  element.onpointerleave = () => (tip.hidden = true);
  element.onclick = (event) => {
    const { row } = locate(event);
    if (row && !drag?.moved) on.open(row);
  };
  element.addEventListener("wheel", (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    on.zoom(event.deltaY > 0 ? 1.2 : 1 / 1.2, locate(event).x);
  }, { passive: false });
  element.onkeydown = (event) => {
    const act = { ArrowLeft: () => on.pan(-80), ArrowRight: () => on.pan(80), "+": () => on.zoom(0.5), "-": () => on.zoom(2) }[event.key];
    if (!act || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    act();
  };
  return {
    element,
    /** @param {{picture: SVGElement, targets: Target[]}} plot */
    show(plot) {
      targets = plot.targets;
      fill(element, plot.picture, tip);
    },
  };
}
