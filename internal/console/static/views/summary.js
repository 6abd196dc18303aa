// The parts of a job's status that both the list and the job's page show.
import { jobs, ratesKept, rowTotal } from "../data/jobs.js";
import { h, svg } from "../lib/dom.js";
import { count, plural, rounded, timeText } from "../lib/format.js";
import { badge, stat } from "../lib/widgets.js";

export const phases = /** @type {const} */ (["final", "closing", "open"]);

/** @param {number[]} rates */
function sparkline(rates) {
  const top = Math.max(1, ...rates);
  const points = [...Array(ratesKept - rates.length).fill(0), ...rates].map((rate, i) => `${i},${19 - (18 * rate) / top}`);
  return svg("svg", { class: "spark", viewBox: `0 0 ${ratesKept} 20`, preserveAspectRatio: "none", "aria-hidden": "true" },
    svg("polyline", { points: points.join(" ") }));
}

/** @param {Job} job */
function phaseBar(job) {
  const label = phases.map((phase) => `${count(job.rows[phase])} ${phase}`).join(", ");
  return h("span", { class: "phases", role: "img", "aria-label": label, title: label }, phases.filter((phase) => job.rows[phase]).map((phase) => {
    const part = h("i", { class: phase });
    part.style.flexGrow = String(job.rows[phase]);
    return part;
  }));
}

/** @param {Job} job */
export function stats(job) {
  const meter = jobs.meters.get(job.name);
  const rate = meter?.eventRates.at(-1);
  const perSecond = (/** @type {number} */ n) => rounded(Number(n.toPrecision(2)));
  return h("dl", { class: "stats" },
    stat("Events/s", [rate === undefined ? "–" : perSecond(rate), sparkline(meter?.eventRates ?? [])],
      `${perSecond(meter?.commitRate ?? 0)} commits/s · version ${count(job.version)}`),
    stat("Events", count(job.active_events + job.sealed_events), `${count(job.active_events)} active · ${count(job.sealed_events)} sealed`),
    stat("Rows", [count(rowTotal(job)), phaseBar(job)], `${count(job.rows.open)} open · ${count(job.rows.closing)} closing`),
    stat("Watermark (UTC)", timeText(job.watermark), `Waits for ${job.waiting_for.replace(/\d{4}-\d\d-\d\dT[\d:.]+Z/g, timeText)}`));
}

/** What may need a person's attention. @param {Job} job */
export function alerts({ fork, inputs = [], sinks = [], warnings = [], refused_events: refused }) {
  const lag = (/** @type {{lag?: number}[]} */ list) => Math.max(0, ...list.map((each) => each.lag ?? 0));
  return [
    fork && fork.state !== "done" && badge(fork.detail ? "bad" : "closing", `fork ${fork.state}: ${count(fork.replayed)} of ${count(fork.total)}`),
    fork?.lost_changes ? badge("bad", `fork lost ${plural(fork.lost_changes, "change")}`) : undefined,
    warnings.length > 0 && badge("closing", plural(warnings.length, "warning")),
    inputs.some((input) => input.last_error) && badge("bad", "input failing"),
    sinks.some((sink) => sink.failing) && badge("bad", "sink failing"),
    lag(inputs) > 0 && badge("closing", `input ${plural(lag(inputs), "commit")} behind`),
    lag(sinks) > 0 && badge("closing", `sink ${plural(lag(sinks), "commit")} behind`),
    refused > 0 && badge("closing", `${count(refused)} refused`),
  ];
}
