// A program that uses the API through the generated types, with no casts. It is compiled, and never run.
import createClient from "openapi-fetch";
import type { components, paths } from "./errata";

type Schemas = components["schemas"];

const errata = createClient<paths>({ baseUrl: "http://127.0.0.1:8080" });
const path = { job: "visits" };

// A spec names only the settings that it needs.
export const specs: Schemas["Spec"][] = [
  {},
  { input: { id: null, null: ["NA", "-"] }, trigger: {} },
  { input: { format: "debezium", table: "orders", id: ["shop", "number"] } },
  { input: { from: "visits", key: "user" }, window: { type: "calendar", unit: "day" }, timezone: "Europe/Berlin" },
  { inputs: { orders: { key: "order" }, payments: { key: "order" } }, join: { left: "orders", right: "payments" } },
  { sinks: [{ url: "https://example.com/hook", headers: { "X-Team": "web" }, max_bytes: 65536, where: "count > 1", skip_empty: true }] },
];

// @ts-expect-error The types know the kinds of window.
export const misspelt: Schemas["Spec"] = { window: { type: "hopping" } };

export async function create(): Promise<string[]> {
  const { error } = await errata.PUT("/v1/jobs/{job}", {
    params: { path },
    body: {
      input: { key: ["user"], watermark: { delay: "1m" } },
      window: { type: "tumbling", size: "1h" },
      aggregates: { total: { fn: "sum", field: "amount", where: "amount > 0" } },
    },
  });
  await errata.PATCH("/v1/jobs/{job}", { params: { path }, body: { retention: "90d", sinks: null } });
  return error?.differences ?? [];
}

export async function write(): Promise<number | undefined> {
  const event = { id: "a", time: "2024-01-31T09:30:00Z", user: "ada", amount: 12.5, tags: ["new"] };
  await errata.POST("/v1/jobs/{job}/events", { params: { path }, body: [event, { _op: "retract", id: "b" }] });
  await errata.POST("/v1/jobs/{job}/transactions", { params: { path }, body: { changes: [{ op: "put", event }] } });
  const { data } = await errata.POST("/v1/jobs/{job}/events", { params: { path }, body: event });
  return data?.inserted;
}

// A value that the types call `never` would not narrow to a number that has methods.
function total(values: Schemas["Row"]["values"] | Schemas["QueryRow"]["values"]): string {
  return typeof values.total === "number" ? values.total.toFixed(2) : "";
}

export async function read(): Promise<string[]> {
  const results = await errata.GET("/v1/jobs/{job}/results", { params: { path, query: { key: ["ada"] } } });
  const query = await errata.POST("/v1/jobs/{job}/query", { params: { path }, body: { last: "15m", group_by: ["user"] } });
  const rows = typeof results.data === "object" ? results.data.rows : [];
  return [...rows, ...(query.data?.rows ?? [])].map((row) => total(row.values));
}

export function apply(change: Schemas["Change"]): string {
  return change.after === null ? "deleted" : total(change.after.values);
}

export const row: Schemas["Row"] = { key: [], start: "", end: "", phase: "open", count: 1, values: { total: 12.5 } };
export const insert: Schemas["Change"] = { op: "insert", before: null, after: row, cause: ["a"] };
export const group: Schemas["QueryRow"] = { key: [], count: 1, values: { total: 12.5 } };
export const put: Schemas["EventChange"] = { version: 1, at: null, by: null, reason: null, op: "put", event: { id: "a" } };
