/** @import {Context} from "./page.js" */
import { jobs } from "../data/jobs.js";
import { h, update } from "../lib/dom.js";
import { count, plural, timeText } from "../lib/format.js";
import { pretty } from "../lib/json.js";
import { badge, table } from "../lib/widgets.js";

/** @param {string} title @param {Node} content */
const card = (title, content) => h("section", { class: "card padded stack" }, h("h2", {}, title), content);

/** @param {string} name */
const link = (name) => h("a", { href: `#/jobs/${name}` }, name);

/** @param {Job} job */
function connections({ inputs = [], sinks = [], fork }) {
  return [
    inputs.length > 0 && card("Inputs", table(["Input", "Watermark", "State", "Source"], inputs.map((input) => [
      input.name || "input",
      timeText(input.watermark),
      input.idle ? badge("final", "idle") : input.holds_watermark ? badge("closing", "holds the watermark") : badge("open", "active"),
      input.from ? [link(input.from), `, ${plural(input.lag ?? 0, "commit")} behind`, input.last_error && h("p", { class: "notice bad" }, input.last_error)] : "HTTP",
    ]))),
    sinks.length > 0 && card("Sinks", table(["URL", "Delivered", "Behind", "State"], sinks.map((sink) => [
      sink.url,
      `version ${count(sink.version)}`,
      plural(sink.lag, "commit"),
      [sink.failing ? badge("bad", "failing") : badge("insert", "healthy"), sink.last_error && h("p", { class: "muted" }, `Last error: ${sink.last_error}`)],
    ]))),
    fork && card("Fork", h("p", {}, "Of ", link(fork.from), `: ${fork.state}, ${count(fork.replayed)} of ${plural(fork.total, "version")}. `, fork.detail)),
  ];
}

/** @param {Context} context @param {AbortSignal} signal */
export function detailsTab(context, signal) {
  const live = h("div", { class: "stack" });
  const draw = () => update(live, connections(context.job));
  jobs.changed.listen(draw, signal);
  draw();
  return h("div", { class: "stack" }, live, card("Spec", h("pre", {}, pretty(context.job.spec))));
}
