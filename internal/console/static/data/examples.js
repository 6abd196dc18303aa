// The examples to create a job from. Files are those of the repository's examples folder.
import { stored } from "../lib/stored.js";
import { call, jobPath, readText } from "./api.js";
import { Creation } from "./creation.js";

/** A write, from a file or a text. @typedef {{file?: string, body?: string, input?: string, route?: string}} Write */
/** @typedef {{name: string, title: string, about: string, spec: string, seed: Write[], steps: (Write & {label: string})[]}} Example */

/** @type {Example[]} */
export const examples = [
  {
    name: "sessions", title: "Merge and split", spec: "samples/sessions.json", seed: [{ file: "samples/sessions.ndjson" }],
    about: "A late event bridges two of ada’s sessions. Withdraw it, and they come apart again.",
    steps: [
      { label: "Merge: send the late event", body: '{"id": "bridge", "user": "ada", "time": "2024-01-31T09:38:00Z", "amount": 5}' },
      { label: "Split: retract it", body: '{"_op": "retract", "id": "bridge"}' },
    ],
  },
  {
    name: "visits", title: "Web visits", spec: "examples/visits/spec.json", seed: [{ file: "examples/visits/views.ndjson" }],
    about: "Sessions with distinct and top pages, from which bot traffic is withdrawn.",
    steps: [{ label: "Retract the bots", file: "examples/visits/bots.ndjson" }],
  },
  {
    name: "billing", title: "Monthly billing", spec: "examples/billing/spec.json", seed: [{ file: "examples/billing/usage.ndjson" }],
    about: "Exact prices by calendar month, with an amendment, a refund and usage that comes too late.",
    steps: [
      { label: "Amend and refund", file: "examples/billing/corrections.ndjson" },
      { label: "Close January", route: "watermark", body: '{"to": "2024-02-07"}' },
      { label: "Send late usage", file: "examples/billing/late.ndjson" },
    ],
  },
  {
    name: "sensors", title: "Sensor backfill", spec: "examples/sensors/spec.json", seed: [{ file: "examples/sensors/live.ndjson" }],
    about: "An hourly median and standard deviation that stay exact when a sensor catches up.",
    steps: [{ label: "Send the backfill", file: "examples/sensors/backfill.ndjson" }],
  },
  {
    name: "orders", title: "Orders and payments", spec: "examples/orders/spec.json", seed: [{ file: "examples/orders/orders.ndjson", input: "orders" }],
    about: "A left join of two inputs, whose watermark waits for the slower one.",
    steps: [{ label: "Send the payments", file: "examples/orders/payments.ndjson", input: "payments" }],
  },
];

/**
 * @param {string} job
 * @param {Write} write
 * @returns {Promise<Receipt>}
 */
export async function send(job, { file, body, input, route = "events" }) {
  return call(`${jobPath(job)}/${route}`, { method: "POST", query: { input }, body: body ?? (await readText(`console/${file}`)) });
}

/**
 * The name of the example that this browser has made a job of. A later job of the same name has another incarnation.
 * @param {string} job
 * @param {string} incarnation
 */
export const origin = (job, incarnation) => stored("localStorage", `example.${job}@${incarnation}`);

const creation = new Creation();

/**
 * Creates a new job with an example's spec and events.
 * @param {string} job
 * @param {Example} example
 */
export async function createExample(job, example) {
  const incarnation = await creation.create(job, await readText(`console/${example.spec}`));
  origin(job, incarnation).set(example.name);
  for (const write of example.seed) await send(job, write);
}
