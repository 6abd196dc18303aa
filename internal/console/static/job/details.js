// How a job's inputs, sources and sinks stand, what has been done to it, and its spec.
/** @import {Context} from "./page.js" */
/** @import {JobWatch} from "../data/watch.js" */
import { jobAddress } from "../data/address.js";
import { call, changing } from "../data/api.js";
import { may } from "../data/session.js";
import { confirmation, modal } from "../lib/dialog.js";
import { h, keepingFocus, update } from "../lib/dom.js";
import { count, plain, plural, stampText } from "../lib/format.js";
import { pretty } from "../lib/json.js";
import { timeText } from "../lib/time.js";
import { action, badge, button, card, hint, labelled, listing, table, textInput } from "../lib/widgets.js";
import { lagText } from "../views/summary.js";

/** @param {string} name */
const jobLink = (name) => h("a", { href: jobAddress(name) }, name);

/** @param {string | undefined} error */
const lastError = (error) => error && h("p", { class: "muted" }, `Last error: ${plain(error)}`);

/** The controls of the job's sources and sinks. */
class Switches {
  errors = h("div");
  #watch;

  /** @param {JobWatch} watch */
  constructor(watch) {
    this.#watch = watch;
  }

  /**
   * @param {string} route
   * @param {import("../data/api.js").Query} query
   */
  async #post(route, query) {
    await changing(call(`${this.#watch.path}/${route}`, { method: "POST", query }), "Its state will show here.");
    this.#watch.noteWrite();
  }

  /**
   * The buttons of a source or a sink. One that fails can be paused, or have its next attempt now.
   * @param {string} route
   * @param {string | undefined} input
   * @param {{isPaused?: boolean, isFailing: boolean}} state
   */
  controls(route, input, { isPaused, isFailing }) {
    const toggle = action(isPaused ? "Resume" : "Pause", this.errors, () => this.#post(`${route}/${isPaused ? "resume" : "pause"}`, { input }), "small");
    toggle.name = `${route}/${input}`;
    return [toggle, isFailing && !isPaused && action("Try now", this.errors, () => this.#post(`${route}/resume`, { input }), "small")];
  }

  /** @param {InputStatus} input */
  skipGap(input) {
    const errors = h("div");
    const reason = textInput("reason");
    const confirmed = confirmation("The job does without the records that are gone. A table is copied again.", this.#watch.name);
    const skip = async () => {
      confirmed.check();
      await this.#post("source/resume", { input: input.name || undefined, skip_gap: true, reason: reason.value });
      dialog.close();
    };
    const dialog = modal("", "Go on past the gap", h("form", { class: "stack" },
      hint(plain(input.last_error ?? "")), labelled("Reason", reason), confirmed.element, errors, h("div", {}, action("Skip the gap", errors, skip, "danger"))));
  }
}

/** @param {InputStatus} input */
function inputState({ paused, last_error: error, source, idle, holds_watermark: holds }) {
  if (paused) return badge("closing", "paused");
  if (error) return badge("bad", source?.state ?? "failing");
  if (source && source.state !== "reading") return badge("closing", source.state);
  if (idle) return badge("final", "idle");
  return holds ? badge("closing", "holds the watermark") : badge("open", "active");
}

/**
 * @param {InputStatus} input
 * @param {Switches} switches
 */
function inputCells(input, switches) {
  const { name, source, from } = input;
  const isFed = Boolean(source ?? from);
  const controls = isFed && may("admin") && h("p", { class: "actions" },
    switches.controls("source", name || undefined, { isPaused: input.paused, isFailing: Boolean(input.last_error) }),
    source?.state === "stopped" && button("Skip the gap…", () => switches.skipGap(input), "small"));
  const origin = from ? jobLink(from) : (source?.url ?? "Requests");
  return [name || "input", origin, timeText(input.watermark), isFed ? lagText(input) : "–", [inputState(input), lastError(input.last_error), controls]];
}

/**
 * @param {SinkStatus} sink
 * @param {number} number
 * @param {Switches} switches
 */
function sinkCells(sink, number, switches) {
  const healthy = sink.failing ? badge("bad", "failing") : badge("insert", "healthy");
  const control = may("admin") && h("p", { class: "actions" }, switches.controls(`sinks/${number}`, undefined, { isPaused: sink.paused, isFailing: sink.failing }));
  return [sink.url, `version ${count(sink.version)}`, plural(sink.lag, "commit"), [sink.paused ? badge("closing", "paused") : healthy, lastError(sink.last_error), control]];
}

/** @param {InputStatus} input */
function partitions({ name, source }) {
  const rows = source?.partitions?.map((each) => [each.partition, count(each.offset), plural(each.lag, "record"), each.idle ? "idle" : timeText(each.watermark)]);
  return rows && card(`Partitions${name && ` of ${name}`}`, table(["Partition", "Offset", "Behind", "Watermark"], rows));
}

/** @param {Job} job */
function lineage({ migrations = [], erasures = [] }) {
  const entries = [
    ...migrations.map((each) => ({ ...each, what: "Migrated" })),
    ...erasures.map((each) => ({ ...each, what: `Erased ${plural(each.events, "event")}` })),
  ];
  const rows = entries.sort((a, b) => b.version - a.version).map((each) => [count(each.version), each.what, stampText(each)]);
  return rows.length > 0 && card("Migrations and erasures", table(["Version", "What", "When, who and why"], rows));
}

/**
 * @param {Job} job
 * @param {Switches} switches
 */
function statusCards(job, switches) {
  const { inputs = [], sinks = [], fork, spec } = job;
  return [
    inputs.length > 0 && card("Inputs", table(["Input", "From", "Watermark", "Behind", "State"], inputs.map((input) => inputCells(input, switches))),
      spec.join && hint(`The job’s watermark waits for ${plain(job.waiting_for)}.`)),
    ...inputs.map(partitions),
    sinks.length > 0 && card("Sinks", table(["To", "Delivered", "Behind", "State"], sinks.map((sink, i) => sinkCells(sink, i, switches)))),
    fork && card("Fork", h("p", {}, "Of ", jobLink(fork.from), `: ${fork.state}, ${count(fork.replayed)} of ${plural(fork.total, "version")}. `, fork.detail)),
    lineage(job),
  ];
}

/** @param {Context} context */
export function detailsTab({ watch, job, signal }) {
  const switches = new Switches(watch);
  const live = h("div", { class: "stack" });
  const draw = () => keepingFocus(live, () => update(live, statusCards(watch.job ?? job, switches)));
  watch.changed.listen(draw, signal);
  draw();
  return h("div", { class: "stack" }, switches.errors, live,
    card("Spec", job.narrowed && hint("A token with a key sees only what the rows look like."), listing(pretty(job.spec))));
}
