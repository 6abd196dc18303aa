// Tells a person what became of a write.
import { h } from "../lib/dom.js";
import { count, plain, plural, receiptText } from "../lib/format.js";
import { timeText } from "../lib/time.js";
import { badge, button, cautions, hint, toast } from "../lib/widgets.js";
import { Notifier } from "../lib/async.js";

const refusalsShown = 5;

/**
 * Lists a receipt's warnings and its first refusals.
 * @param {Receipt} receipt
 */
export function receiptDetails({ warnings, refusals, refused }) {
  const item = (/** @type {Refusal} */ { code, line, detail }) => h("li", {}, badge("bad", code), ` Line ${count(line)}: ${plain(detail)}`);
  return [
    ...cautions(warnings),
    refused > 0 && h("ol", { class: "list" }, refusals.slice(0, refusalsShown).map(item)),
    refused > refusalsShown && hint(`And ${plural(refused - refusalsShown, "more refused line")}.`),
  ];
}

/**
 * Says in a few words what a write has done.
 * @param {Receipt} receipt
 * @param {boolean} movesWatermark whether that was its purpose
 */
export const outcomeText = (receipt, movesWatermark) => (movesWatermark ? `the watermark is at ${timeText(receipt.watermark)}` : receiptText(receipt));

/** The last receipt of each job, if it has more to say than a toast can. @type {Map<string, Receipt>} */
const unread = new Map();
const changed = new Notifier();

/**
 * Announces a write. Any warnings and refusals stay on the job's page until they are dismissed.
 * @param {string} job
 * @param {Receipt} receipt
 */
export function announce(job, receipt, movesWatermark = false) {
  toast(`Version ${count(receipt.version)}: ${outcomeText(receipt, movesWatermark)}`);
  unread.delete(job);
  if (receipt.warnings.length || receipt.refused) unread.set(job, receipt);
  changed.notify();
}

/**
 * The part of a job's page that shows those.
 * @param {string} job
 * @param {AbortSignal} signal
 */
export function receiptBar(job, signal) {
  const element = h("div", { class: "receipt" });
  function dismiss() {
    unread.delete(job);
    draw();
  }
  function draw() {
    const receipt = unread.get(job);
    element.replaceChildren();
    if (!receipt) return;
    const title = h("h2", {}, `Version ${count(receipt.version)}: ${receiptText(receipt)}`);
    element.append(h("section", { class: "card padded stack" }, h("div", { class: "actions" }, title, button("Dismiss", dismiss, "small end")), receiptDetails(receipt)));
  }
  changed.listen(draw, signal);
  signal.addEventListener("abort", () => unread.delete(job));
  draw();
  return element;
}
