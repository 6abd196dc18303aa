// Has the server read the start of the draft's data: for its columns, and for the rows that the spec makes of it.
import { call } from "../data/api.js";
import { writableInputs } from "../data/spec.js";
import { receiptDetails } from "../job/receipt.js";
import { paced } from "../lib/async.js";
import { fill, h } from "../lib/dom.js";
import { receiptText } from "../lib/format.js";
import { stringify } from "../lib/json.js";
import { clock } from "../lib/time.js";
import { cautions, empty, hint, problem } from "../lib/widgets.js";
import { RowTable } from "../rows/table.js";
import { draft } from "./draft.js";

const sampleBytes = 256 << 10;

/** @param {Blob} data */
async function sampleOf(data) {
  const bytes = new Uint8Array(await data.slice(0, sampleBytes).arrayBuffer());
  return { sample: btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join("")), cut: data.size > sampleBytes };
}

/**
 * Returns the columns of some data.
 * @param {Blob} data
 */
export async function readColumns(data) {
  /** @type {{columns: Column[]}} */
  const { columns } = await call("v1/preview", { method: "POST", body: JSON.stringify(await sampleOf(data)) });
  return columns;
}

/**
 * Returns the input that the draft's data is for: the first that takes writes.
 * @param {Spec} spec
 */
export const inputForData = (spec) => writableInputs(spec)[0]?.[0] || undefined;

async function firstRows() {
  const { spec, picked } = draft;
  if (!picked.data) return [empty("No data yet", "With data, the first rows appear here. A job can also be created without any.")];
  const sample = await sampleOf(picked.data);
  const input = inputForData(spec);
  /** @type {{rows: Row[], receipt: Receipt, job: Job}} */
  const { rows, receipt, job } = await call("v1/preview", { method: "POST", body: stringify({ ...sample, spec, input }) });
  clock.use(job.spec.timezone ?? "UTC");
  const table = new RowTable(false);
  table.show(job.spec, rows);
  return [
    hint(`${sample.cut ? "The start of the data" : "The data"}${input ? `, for the input ${input}` : ""}: ${receiptText(receipt)}.`),
    ...cautions(job.warnings),
    ...receiptDetails(receipt),
    rows.length ? table.element : empty("No rows"),
  ];
}

/** @param {AbortSignal} signal */
export function rowPreview(signal) {
  const element = h("div", { class: "stack first-rows" });
  const refresh = paced(async () => {
    element.ariaBusy = "true";
    fill(element, await firstRows().catch((error) => problem(error)));
    element.ariaBusy = null;
  }, 300);
  draft.changed.listen(refresh, signal);
  refresh();
  return element;
}
