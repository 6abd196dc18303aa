/** @import {Context} from "./page.js" */
import { commitsKept } from "../data/replica.js";
import { paced } from "../lib/async.js";
import { h, update } from "../lib/dom.js";
import { count, plural, timeText } from "../lib/format.js";
import { empty } from "../lib/widgets.js";
import { changeItem, story } from "./changes.js";
import { explain } from "./explain.js";

const changesShown = 8;

/** @param {Context} context @param {Commit} commit */
function commitItem(context, commit) {
  const item = (/** @type {Change} */ change) => changeItem(change, (row) => explain(context, row));
  const list = h("ol", { class: "list" }, commit.changes.slice(0, changesShown).map(item));
  const more = commit.total > changesShown && h("button", { class: "link" }, `Show ${commit.total > commit.changes.length ? "the first" : "all"} ${commit.changes.length}`);
  if (more) more.onclick = () => {
    list.append(...commit.changes.slice(changesShown).map(item));
    more.remove();
  };
  return h("section", { class: "card commit" },
    h("header", {}, h("h2", {}, `Version ${count(commit.version)}`), h("span", { class: "muted" }, plural(commit.total, "change")), more,
      h("span", { class: "story" }, story(commit)), commit.watermark && h("span", { class: "muted" }, `watermark ${timeText(commit.watermark)}`)),
    list);
}

/** @param {Context} context @param {AbortSignal} signal */
export function logTab(context, signal) {
  const { replica, job } = context;
  const list = h("div", { class: "stack" });
  const nothing = h("div", { class: "card" });
  /** @type {Map<Commit, HTMLElement>} */
  const shown = new Map();
  const redraw = paced(draw, 300);
  const paused = h("input", { type: "checkbox", onchange: redraw });
  function draw() {
    if (paused.checked) return;
    for (const [commit, element] of shown) {
      if (replica.log.includes(commit)) continue;
      element.remove();
      shown.delete(commit);
    }
    for (const commit of replica.log.filter((each) => !shown.has(each))) {
      const element = commitItem(context, commit);
      shown.set(commit, element);
      list.prepend(element);
    }
    update(nothing, !shown.size && empty("Waiting for the next commit", "Each write appears here as it reaches the disk."));
  }
  replica.changed.listen(redraw, signal);
  redraw();
  return h("div", { class: "stack" },
    h("div", { class: "actions" }, h("label", { class: "button" }, paused, " Pause"),
      h("span", { class: "muted" }, `Newest first, up to ${commitsKept} commits. This job emits ${job.spec.emit ?? "all"} rows.`)),
    nothing, list);
}
