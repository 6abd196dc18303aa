// Corrects and retracts single events. Neither overwrites a change that someone else has made since the event was read.
/** @import {JobWatch} from "../data/watch.js" */
/** @import {DryRun, Request} from "./write.js" */
import { hasStatus } from "../data/api.js";
import { locateEvent } from "../data/spec.js";
import { fieldList } from "../job/changes.js";
import { h } from "../lib/dom.js";
import { pretty, stringify } from "../lib/json.js";
import { readObject } from "../lib/syntax.js";
import { caution, labelled } from "../lib/widgets.js";
import { writeDialog } from "./write.js";

/** `since` is the version at which the event was read. @typedef {{watch: JobWatch, job: Job, event: StoredEvent, isFinal: boolean, since: number}} Target */

/**
 * @param {Target} target
 * @param {object[]} changes
 * @returns {Request}
 */
const transaction = ({ since }, changes) => ({ route: "transactions", body: stringify({ changes, if_unchanged_since: since }) });

/** @param {Target} target */
function retraction({ job, event }) {
  const { id, name } = locateEvent(job.spec, event.id);
  return { op: "retract", id, input: name };
}

/** @param {Target} target */
export function retract(target) {
  const { watch, job, event, isFinal } = target;
  writeDialog(watch, job, {
    title: `Retract ${event.id}`,
    fields: fieldList(event.event),
    prepare: async () => transaction(target, [retraction(target)]),
    restates: isFinal,
    isReady: true,
  });
}

/**
 * Returns the write that replaces an event. Only the server knows which ID an event has, since a map may make it. It refuses
 * a transaction that names one ID twice, so it takes a put together with the old event's retraction only if their IDs differ.
 * @param {Target} target
 * @param {Fields} edited
 * @param {DryRun} dryRun
 * @returns {Promise<Request>}
 */
async function replacement(target, edited, dryRun) {
  const { job, event } = target;
  const put = { op: "put", input: locateEvent(job.spec, event.id).name, event: edited };
  const difference = fieldList(event.event, edited);
  const renaming = transaction(target, [put, retraction(target)]);
  const renamed = await dryRun(renaming).catch((error) => (hasStatus(error, 400) ? undefined : Promise.reject(error)));
  if (!renamed) return { ...transaction(target, [put]), note: difference };
  if (renamed.replaced || renamed.unchanged || renamed.retracted > 1) {
    throw new Error("Another event has that ID, and this would overwrite it. Keep the ID, or choose one that is free.");
  }
  return { ...renaming, note: [difference, caution(`The event gets another ID: ${event.id} is retracted, and a new event is put.`)] };
}

/** @param {Target} target */
export function correct(target) {
  const { watch, job, event, isFinal } = target;
  const { revision } = locateEvent(job.spec, event.id).input;
  const original = pretty(event.event);
  const text = h("textarea", { name: "event", rows: Math.min(14, original.split("\n").length + 1), spellcheck: "false" }, original);
  writeDialog(watch, job, {
    title: `${isFinal ? "Restate" : "Correct"} ${event.id}`,
    fields: labelled("Event", text, revision && `Raise ${revision}, or the change is ignored.`),
    prepare: (dryRun) => replacement(target, readObject(text.value), dryRun),
    restates: isFinal,
  });
}
