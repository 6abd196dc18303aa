// The dialog of every write. A write is applied only as it was previewed, and at most once.
/** @import {Child} from "../lib/dom.js" */
/** @import {Query} from "../data/api.js" */
/** @import {JobWatch} from "../data/watch.js" */
import { call, changing, isUncertain, newIdempotencyKey, upload } from "../data/api.js";
import { may } from "../data/session.js";
import { changeList, rowOf } from "../job/changes.js";
import { announce, outcomeText, receiptDetails } from "../job/receipt.js";
import { confirmation, modal } from "../lib/dialog.js";
import { fill, h } from "../lib/dom.js";
import { plural, sizeText } from "../lib/format.js";
import { stringify } from "../lib/json.js";
import { timeText } from "../lib/time.js";
import { action, caution, checkable, hint, labelled, notice, progress, textInput } from "../lib/widgets.js";

const changesShown = 50;
/** A correction that moves the watermark by more milliseconds than this has likely been given a mistyped time. */
const longJump = 24 * 3600 * 1000;

/**
 * @typedef {object} Request
 * @property {"transactions" | "amend" | "watermark" | "events"} route
 * @property {string | Blob} body
 * @property {Query} [query]
 * @property {Child} [note] is shown above the preview
 */

/** @typedef {(request: Request) => Promise<Receipt>} DryRun */

/**
 * Says how far a file has come.
 * @param {Blob} file
 * @param {number} sent
 */
export function uploadProgress(file, sent) {
  return sent < file.size ? progress(`Sent ${sizeText(sent)} of ${sizeText(file.size)}`, sent, file.size) : progress("The server is reading the events", 0, 0);
}

/**
 * What a preview must still say when it is applied. Rows that are not final change all the time, so their values do not count.
 * @param {Receipt} receipt
 */
function essence({ inserted, replaced, retracted, unchanged, refused, made_final: madeFinal, changes = [] }) {
  return stringify([inserted, replaced, retracted, unchanged, refused, madeFinal, changes.filter((change) => rowOf(change).phase === "final")]);
}

/** One write, with the reason that a person has given for it. */
class Write {
  #watch;
  #options;
  #status;
  #key = newIdempotencyKey();

  /**
   * @param {JobWatch} watch
   * @param {Query} options
   * @param {Element} status shows the progress of a file
   */
  constructor(watch, options, status) {
    this.#watch = watch;
    this.#options = options;
    this.#status = status;
  }

  /**
   * @param {Request} request
   * @param {Query} more
   * @returns {Promise<Receipt>}
   */
  #post({ route, body, query: own }, more) {
    const path = `${this.#watch.path}/${route}`;
    const query = { ...own, ...this.#options, ...more };
    if (typeof body === "string") return call(path, { method: "POST", query, body, headers: this.#key });
    const onProgress = (/** @type {number} */ sent) => fill(this.#status, uploadProgress(body, sent));
    onProgress(0);
    return upload(path, { query, file: body, headers: this.#key, onProgress }).finally(() => fill(this.#status));
  }

  /**
   * Once the write has been applied, this gives its receipt, marked as a duplicate.
   * @param {Request} request
   */
  dryRun(request) {
    return this.#post(request, { dry_run: true, max_changes: changesShown });
  }

  /** @param {Request} request */
  apply(request) {
    return changing(this.#post(request, {}), "It is safe to apply it again: it counts at most once.");
  }
}

/**
 * Returns by how many milliseconds a write moves a job's watermark. Giving the job its first one is no move.
 * @param {Job} job
 * @param {Receipt | undefined} receipt
 */
const jumpOf = (job, receipt) => (job.watermark && receipt?.watermark ? Date.parse(receipt.watermark) - Date.parse(job.watermark) : 0);

/**
 * Asks for the job's name if a write moves the watermark on purpose, so far that rows become final, or by a correction's long jump.
 * @param {Job} job
 * @param {Request} request
 * @param {Receipt | undefined} receipt
 */
function finality(job, request, receipt) {
  const madeFinal = receipt && receipt.watermark !== job.watermark ? (receipt.made_final ?? 0) : 0;
  const isLongJump = request.route !== "events" && jumpOf(job, receipt) > longJump;
  if (!madeFinal && !isLongJump && request.route !== "watermark") return undefined;
  const lasting = `After that only a restatement changes them${job.spec.restate ? "" : ", which this job does not allow now"}.`;
  const effect = madeFinal ? `It makes ${plural(madeFinal, "row")} final. ${lasting}` : "Earlier events may then be refused as late.";
  return confirmation(`This moves the watermark${receipt ? ` to ${timeText(receipt.watermark)}` : ""}, and a watermark never moves back. ${effect}`, job.name);
}

/**
 * @param {Job} job
 * @param {Request} request
 * @param {Receipt | undefined} receipt
 */
function findings(job, request, receipt) {
  if (!receipt) return [hint("There is no preview, since this token may not read the job.")];
  const emit = job.spec.emit ?? "all";
  return [
    h("h3", {}, `Preview: ${outcomeText(receipt, request.route === "watermark")}`),
    jumpOf(job, receipt) > 0 && hint(`The watermark goes from ${timeText(job.watermark)} to ${timeText(receipt.watermark)}.`),
    ...receiptDetails(receipt),
    ...changeList(receipt.changes ?? [], receipt.total_changes ?? 0),
    emit !== "all" && notice(`This job emits only ${emit} rows. Others may change too, and a preview does not list them.`),
  ];
}

/**
 * @typedef {object} WriteForm
 * @property {string} title
 * @property {Child} fields
 * @property {(dryRun: DryRun) => Promise<Request>} prepare reads the fields, or throws if they make no write
 * @property {boolean} [restates] says whether the write is known to reach a final row. If it is undefined, it cannot.
 * @property {boolean} [isReady] says that there is nothing to fill in
 */

/**
 * @param {JobWatch} watch
 * @param {Job} job
 * @param {WriteForm} form
 */
export function writeDialog(watch, job, { title, fields, prepare, restates, isReady }) {
  const reason = textInput("reason");
  const restate = h("input", { type: "checkbox", name: "restate", checked: restates });
  const mayRestate = restates !== undefined && job.spec.restate && may("restate");
  const errors = h("div");
  const status = h("div");
  const result = h("div", { class: "preview", tabindex: -1 });
  /** It counts the changes to the form, so that a preview is shown only of what that still says. */
  let edits = 0;

  /**
   * @param {Write} write
   * @param {Request} request
   * @param {Receipt | undefined} previewed
   */
  function offer(write, request, previewed, warning = "") {
    const confirmed = finality(watch.job ?? job, request, previewed);
    const failure = h("div");
    const promise = hint("Nothing is written until you apply it.");
    async function send() {
      await watch.checkSame();
      const now = previewed && (await write.dryRun(request));
      if (previewed && now && !now.duplicate && essence(now) !== essence(previewed)) {
        return offer(write, request, now, "The job has changed since the preview, so nothing was written. This is what the write would do now.");
      }
      promise.remove();
      // Until the outcome is known, the form must not make the same change a second write.
      editor.inert = true;
      announce(watch.name, now?.duplicate ? now : await write.apply(request), request.route === "watermark");
      dialog.close();
      watch.noteWrite();
    }
    async function apply() {
      confirmed?.check();
      await send().catch((error) => {
        editor.inert &&= isUncertain(error);
        throw error;
      });
    }
    editor.inert = false;
    const doesNothing = previewed && request.route !== "watermark" && !(previewed.inserted + previewed.replaced + previewed.retracted + previewed.filtered);
    const applying = [confirmed?.element, failure, h("div", { class: "actions" }, action("Apply", failure, apply, confirmed ? "danger" : "primary"), promise)];
    fill(result, h("form", { class: "stack" }, warning && caution(warning), request.note, findings(watch.job ?? job, request, previewed), doesNothing ? hint("There is nothing to apply.") : applying));
    result.focus();
  }
  async function preview() {
    const editsBefore = edits;
    const isRestating = mayRestate && restate.checked;
    fill(result);
    if (isRestating && !reason.value.trim()) {
      reason.focus();
      throw new Error("Give a reason. It is kept with the restatement.");
    }
    const write = new Write(watch, { reason: reason.value.trim() || undefined, restate: isRestating || undefined }, status);
    const request = await prepare((tried) => write.dryRun(tried));
    const receipt = may("read") ? await write.dryRun(request) : undefined;
    if (edits === editsBefore) offer(write, request, receipt);
  }
  function noteEdit() {
    edits++;
    fill(result);
  }
  const previewing = action("Preview", errors, preview);
  const editor = h("form", { class: "stack", oninput: noteEdit },
    fields,
    labelled("Reason", reason),
    h("div", { class: "actions" }, previewing, mayRestate && checkable("Restate final rows", restate)),
    errors);
  const dialog = modal("editor", title, editor, result, status);
  if (isReady && !restates) previewing.click();
}
