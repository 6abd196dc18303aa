// The parts of a job's status that both the list and the job's page show.
import { ratesKept, rowTotal } from "../data/jobs.js";
import { h, svg } from "../lib/dom.js";
import { count, plain, plural, rounded, sizeText } from "../lib/format.js";
import { clock, timeText } from "../lib/time.js";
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

/**
 * @param {Job} job
 * @param {number[]} rates of events, oldest first
 */
export function stats(job, rates) {
  const watermarkLabel = `Watermark (${clock.zone})`;
  if (job.narrowed) return h("dl", { class: "stats compact" }, stat("Version", count(job.version)), stat(watermarkLabel, timeText(job.watermark)));
  const rate = rates.at(-1);
  const waitingFor = plain(job.waiting_for).replace(/\d{4}-\d\d-\d\dT[\d:.]+Z/g, (time) => timeText(time));
  return h("dl", { class: "stats" },
    stat("Events/s", rate === undefined ? "–" : [rounded(Number(rate.toPrecision(2))), sparkline(rates)], `version ${count(job.version)}`),
    stat("Events", count(job.active_events + job.sealed_events), `${count(job.active_events)} active · ${count(job.sealed_events)} sealed`),
    stat("Rows", [count(rowTotal(job)), phaseBar(job)], `${count(job.rows.open)} open · ${count(job.rows.closing)} closing`),
    stat(watermarkLabel, timeText(job.watermark), `Waits for ${waitingFor}`));
}

/** @param {InputStatus} input */
export function lagText({ lag = 0, source }) {
  if (!source) return plural(lag, "commit");
  return source.lag_unit === "bytes" ? sizeText(lag) : plural(lag, "record");
}

/**
 * What may need a person's attention.
 * @param {Job} job
 */
export function alerts({ fork, task, inputs = [], sinks = [], warnings = [], refused_events: refused }) {
  const behind = inputs.find((input) => input.lag);
  const sinkLag = Math.max(0, ...sinks.map((sink) => sink.lag));
  return [
    fork && fork.state !== "done" && badge(fork.detail ? "bad" : "closing", `fork ${fork.state}: ${count(fork.replayed)} of ${count(fork.total)}`),
    Boolean(fork?.lost_changes) && badge("bad", `fork lost ${plural(fork?.lost_changes ?? 0, "change")}`),
    task?.state === "running" && badge("closing", task.kind === "erase" ? "erasing" : "migrating"),
    warnings.length > 0 && badge("closing", plural(warnings.length, "warning")),
    inputs.some((input) => input.last_error) && badge("bad", "input failing"),
    sinks.some((sink) => sink.failing) && badge("bad", "sink failing"),
    [...inputs, ...sinks].some((each) => each.paused) && badge("closing", "paused"),
    behind && badge("closing", `input ${lagText(behind)} behind`),
    sinkLag > 0 && badge("closing", `sink ${plural(sinkLag, "commit")} behind`),
    refused > 0 && badge("closing", `${count(refused)} refused`),
  ];
}
