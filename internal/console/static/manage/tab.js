// What can be done to a whole job. Only what the token may do is offered.
/** @import {Context} from "../job/page.js" */
import { jobAddress } from "../data/address.js";
import { changing, download, hasStatus, request } from "../data/api.js";
import { checkJobName, nameTaken } from "../data/creation.js";
import { may, mayReadAll } from "../data/session.js";
import { inputsOf } from "../data/spec.js";
import { writeDialog } from "../edit/write.js";
import { confirmation, modal } from "../lib/dialog.js";
import { h } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { pretty, stringify } from "../lib/json.js";
import { readObject } from "../lib/syntax.js";
import { clock, timeText } from "../lib/time.js";
import { action, button, hint, labelled, select, textInput, toast } from "../lib/widgets.js";
import { erase } from "./erase.js";
import { allowRestating } from "./restating.js";
import { specEditor } from "./spec.js";

/** @param {Spec} spec */
const movableInputs = (spec) => inputsOf(spec).filter(([, input]) => !input.from).map(([name]) => name);

/** @param {Context} context */
function moveWatermark({ watch, job }) {
  const names = movableInputs(job.spec);
  const input = select("input", [["", "All"], ...names.map((name) => /** @type {[string, string]} */ ([name, name]))]);
  const to = textInput("to", "", "2024-02-01 00:00");
  writeDialog(watch, job, {
    title: "Move the watermark",
    fields: [names.length > 1 && labelled("Input", input), labelled(`To (${job.spec.timezone ?? "UTC"})`, to, `It is now at: ${timeText(watch.job?.watermark)} (${clock.zone})`)],
    async prepare() {
      if (!to.value.trim()) throw new Error("Give the time to move it to.");
      return { route: "watermark", body: JSON.stringify({ to: to.value.trim(), input: input.value || undefined }) };
    },
  });
}

/** @param {Context} context */
function fork({ watch, job }) {
  const errors = h("div");
  const name = textInput("name", `${job.name}-fork`);
  const spec = h("textarea", { name: "spec", rows: 12, spellcheck: "false" }, pretty(Object.fromEntries(Object.entries(job.spec).filter(([setting]) => setting !== "sinks"))));
  const start = select("start", [["", "Whichever the job allows"], ["history", "Replay its writes, each judged anew"], ["current", "Its current events"]]);
  let wasUnanswered = false;
  async function send() {
    const forkName = name.value.trim();
    checkJobName(forkName);
    const body = stringify({ name: forkName, spec: readObject(spec.value), start: start.value || undefined });
    try {
      const { status } = await changing(request(`${watch.path}/fork`, { method: "POST", body }), "It is safe to try again.");
      if (status !== 201 && !wasUnanswered) throw nameTaken(forkName);
    } catch (error) {
      wasUnanswered ||= hasStatus(error, 0);
      throw hasStatus(error, 409) ? nameTaken(forkName) : error;
    }
    location.hash = jobAddress(forkName);
  }
  modal("editor", `Fork ${job.name}`, h("form", { class: "stack" },
    labelled("Name of the new job", name), labelled("Its spec", spec), labelled("Made of", start), errors, h("div", {}, action("Fork", errors, send, "primary"))));
}

/** @param {Context} context */
function remove({ watch, job }) {
  const errors = h("div");
  const { active_events: active, sealed_events: sealed } = watch.job ?? job;
  const confirmed = confirmation(`The job is deleted with its ${plural(active + sealed, "event")}, its rows and its history. Export it first to keep a copy.`, job.name);
  async function send() {
    confirmed.check();
    await watch.checkSame();
    await changing(request(watch.path, { method: "DELETE" }), "Look whether the job is still listed.");
    toast(`Deleted ${job.name}`);
    location.hash = "#/";
  }
  modal("", `Delete ${job.name}`, h("form", { class: "stack" }, confirmed.element, errors, h("div", {}, action("Delete job", errors, send, "danger"))));
}

/**
 * @param {string} title
 * @param {string} about
 * @param {HTMLElement} control
 */
const item = (title, about, control) => h("li", { class: "operation" }, h("div", {}, h("h3", {}, title), hint(about)), control);

/** @param {Context} context */
export function manageTab(context) {
  const { watch, job } = context;
  const errors = h("div");
  const exporting = action("Export", errors, () => download(`${job.name}.errata`, `${watch.path}/export`, {}));
  const items = [
    may("write") && movableInputs(job.spec).length > 0
      && item("Watermark", "Moving it closes windows, and makes their rows final.", button("Move the watermark…", () => moveWatermark(context))),
    mayReadAll() && item("Export", "One file with the job’s spec, events and history, for errata import. It has no sinks.", exporting),
    ...(may("admin") ? [
      !job.spec.restate && item("Restatements", "Final rows cannot be changed until they are allowed.", button("Allow restatements…", () => allowRestating(watch))),
      item("Fork", "A new job of this one’s events, to try another spec on.", button("Fork…", () => fork(context))),
      item("Erase", "Removes a key’s events from all rows and all history.", button("Erase…", () => erase(context), "danger")),
      item("Delete", "Removes the job and all its data.", button("Delete…", () => remove(context), "danger")),
    ] : []),
  ];
  return h("div", { class: "stack" },
    may("admin") && specEditor(context),
    h("section", { class: "card padded" }, h("h2", {}, "Operations"), errors, h("ul", { class: "list" }, items)));
}
