/** @import {Context} from "./page.js" */
import { call, jobPath } from "../data/api.js";
import { jobs } from "../data/jobs.js";
import { fill, h, update } from "../lib/dom.js";
import { plural, valueText } from "../lib/format.js";
import { badge, empty, pagedList } from "../lib/widgets.js";

/** @param {RefusedLine} refused */
const item = ({ code, id, version, line, detail, event }) =>
  h("li", { class: "refusal stack" },
    h("p", { class: "tags" }, badge("bad", code), h("strong", {}, id), h("span", { class: "muted" }, `version ${version}, line ${line}`)),
    h("p", {}, detail), h("pre", {}, valueText(event)));

/** @param {Context} context @param {AbortSignal} signal */
export function refusedTab(context, signal) {
  const list = h("div", { class: "card padded" });
  const total = h("span", { class: "muted" });
  const showTotal = () => update(total, `${plural(context.job.refused_events, "refused line")}, oldest first`);
  function load() {
    fill(list, pagedList(async (cursor) => {
      const { refused, next } = await call(`${jobPath(context.job.name)}/refused`, { query: { limit: 100, cursor } });
      return { next, items: refused.map(item) };
    }, empty("Nothing has been refused", "Lines that are late, too far ahead or invalid appear here, each with its reason.")));
  }
  let known = context.job.refused_events;
  jobs.changed.listen(() => {
    showTotal();
    if (context.job.refused_events !== known && known < 100) load(); // past the first page, new lines do not show
    known = context.job.refused_events;
  }, signal);
  showTotal();
  load();
  return h("div", { class: "stack" }, h("div", { class: "actions" }, h("button", { onclick: load }, "Refresh"), total), list);
}
