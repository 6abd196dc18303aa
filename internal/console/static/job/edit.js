// Corrects and retracts events. Only a write that has been previewed can be applied.
import { call, jobPath } from "../data/api.js";
import { jobs } from "../data/jobs.js";
import { fill, h } from "../lib/dom.js";
import { count, errorText, receiptText } from "../lib/format.js";
import { parse, pretty, stringify } from "../lib/json.js";
import { action, modal, problem, toast } from "../lib/widgets.js";
import { changeItem, fieldList, story } from "./changes.js";

const changesShown = 50;

/** Where inputs have names, an event's ID starts with its input's. @param {Job} job @param {StoredEvent} event */
export function inputOf({ spec }, { id }) {
  if (!spec.inputs) return { id, input: undefined, spec: spec.input ?? {} };
  const input = id.slice(0, id.indexOf(":"));
  return { id: id.slice(input.length + 1), input, spec: spec.inputs[input] ?? {} };
}

/** @param {Job} job @param {StoredEvent} event */
function retraction(job, event) {
  const { id, input } = inputOf(job, event);
  return { op: "retract", id, input };
}

/** @param {Job} job @param {object[]} changes @returns {Promise<Receipt>} */
const dryRun = (job, changes) => call(`${jobPath(job.name)}/transactions`, { method: "POST", query: { dry_run: true }, body: stringify({ changes }) });

/** Throws if the event is no longer as shown. `if_version` would never hold on a busy job. @param {Job} job @param {StoredEvent} event */
async function checkCurrent(job, event) {
  const current = await call(`${jobPath(job.name)}/events/${encodeURIComponent(event.id)}`);
  if (stringify(current.event) !== stringify(event.event)) throw new Error("The event has changed since it was read. Open its row again.");
}

/**
 * What a dry run found, and a button to do it.
 * @param {Job} job @param {StoredEvent} event @param {object[]} changes @param {Receipt} receipt @param {() => void} done
 */
function preview(job, event, changes, receipt, done) {
  const errors = h("div");
  const rows = receipt.changes ?? [];
  const emit = job.spec.emit ?? "all";
  const headers = { "Idempotency-Key": `console-${crypto.getRandomValues(new Uint32Array(4)).join("-")}` };
  let sent = false;
  async function apply() {
    if (!sent) await checkCurrent(job, event);
    sent = true;
    const result = await call(`${jobPath(job.name)}/transactions`, { method: "POST", headers, body: stringify({ changes }) });
    toast(`Version ${result.version}: ${receiptText(result)}`);
    jobs.refresh();
    done();
  }
  return h("section", { class: "stack preview" },
    h("h3", {}, `Dry run: ${receiptText(receipt)}`),
    story({ changes: rows }) && h("p", { class: "story" }, story({ changes: rows })),
    receipt.warnings.map((warning) => h("p", { class: "notice" }, warning)),
    h("ol", { class: "list" }, rows.slice(0, changesShown).map((change) => changeItem(change))),
    rows.length > changesShown && h("p", { class: "muted" }, `And ${count(rows.length - changesShown)} more rows.`),
    emit !== "all" && h("p", { class: "notice" }, `This job emits only ${emit} rows. Others may change too, and a dry run does not list them.`),
    errors,
    !receipt.unchanged && h("div", { class: "actions" }, action("Apply", errors, apply, "primary"), h("span", { class: "muted" }, "Nothing is written until you apply it.")));
}

/** @param {Job} job @param {StoredEvent} event @param {() => void} done */
export function retract(job, event, done) {
  const result = h("div", { "aria-live": "polite" });
  const dialog = modal("editor", `Retract ${event.id}`, fieldList(event.event), result);
  const changes = [retraction(job, event)];
  function finish() {
    dialog.close();
    done();
  }
  dryRun(job, changes).then((receipt) => fill(result, preview(job, event, changes, receipt, finish)), (error) => fill(result, problem(error)));
}

/** @param {string} text @returns {Fields} */
function readEvent(text) {
  try {
    return parse(text);
  } catch (error) {
    throw new Error(`This is not JSON: ${errorText(error)}`, { cause: error });
  }
}

/** @param {Job} job @param {StoredEvent} event @param {() => void} done */
export function correct(job, event, done) {
  const { input, spec } = inputOf(job, event);
  const result = h("div", { class: "stack", "aria-live": "polite" });
  const original = pretty(event.event);
  const text = h("textarea", { rows: Math.min(14, original.split("\n").length + 1), spellcheck: "false", autofocus: true, oninput: () => fill(result) }, original);
  function finish() {
    dialog.close();
    done();
  }
  async function tryOut() {
    const draft = text.value;
    const edited = readEvent(draft);
    /** @type {object[]} */
    const changes = [{ op: "put", input, event: edited }];
    let receipt = await dryRun(job, changes);
    // A put under a new ID, such as an assigned one, would leave the old event in place.
    if (receipt.inserted) {
      changes.push(retraction(job, event));
      receipt = await dryRun(job, changes);
    }
    if (draft === text.value) fill(result, fieldList(event.event, edited), preview(job, event, changes, receipt, finish));
  }
  const dialog = modal("editor", `Correct ${event.id}`,
    h("label", { class: "field" }, "Event", text),
    h("div", { class: "actions" }, action("Preview", result, tryOut), spec.revision && h("span", { class: "muted" }, "Raise ", h("code", {}, spec.revision), ", or the change is ignored.")),
    result);
}
