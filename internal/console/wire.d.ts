// The parts of api/openapi.yaml that the console reads.

type Phase = "open" | "closing" | "final";
type Right = "read" | "write" | "restate" | "admin";
type Fields = Record<string, unknown>;

/** What tells a row from the others of its job. */
interface RowName {
  key: string[];
  start: string;
  end: string;
  ids?: string[];
}

interface Row extends RowName {
  phase: Phase;
  count: number;
  values: Fields;
  errors?: Record<string, string>;
}

interface Results {
  version: number;
  watermark: string | null;
  rows: Row[];
  next?: string;
}

interface Stamp {
  at?: string | null;
  by?: string | null;
  reason?: string | null;
  restated?: boolean;
}

interface Change extends Stamp {
  version?: number;
  op: "insert" | "update" | "delete";
  before: Row | null;
  after: Row | null;
  cause: string[];
}

interface Commit extends Stamp {
  version: number;
  watermark: string | null;
  changes: Change[];
  truncated?: boolean;
}

interface Input {
  from?: string;
  source?: { type: string };
  id?: string | string[] | null;
  time?: string;
  time_format?: string;
  key?: string | string[];
  revision?: string;
  watermark?: { delay?: string };
}

interface Aggregate {
  fn?: string;
  field?: string;
  q?: number;
  k?: number;
}

interface Spec {
  input?: Input;
  inputs?: Record<string, Input>;
  join?: { type?: string; left: string; right: string; key?: string | string[] };
  window?: { type: string; size?: string; slide?: string; step?: string; gap?: string; unit?: string };
  timezone?: string;
  lateness?: string;
  retention?: string;
  restate?: boolean;
  emit?: string;
  aggregates?: Record<string, Aggregate>;
}

interface InputStatus {
  name: string;
  watermark: string | null;
  idle: boolean;
  holds_watermark: boolean;
  from?: string;
  source?: {
    url: string;
    state: string;
    lag_unit: "records" | "bytes";
    partitions?: { partition: number; offset: number; lag: number; watermark: string | null; idle: boolean }[];
  };
  lag?: number;
  last_error?: string;
  paused?: boolean;
}

interface SinkStatus {
  url: string;
  version: number;
  lag: number;
  failing: boolean;
  paused?: boolean;
  last_error?: string;
}

interface Job {
  name: string;
  spec: Spec;
  version: number;
  watermark: string | null;
  active_events: number;
  sealed_events: number;
  refused_events: number;
  rows: Record<Phase, number>;
  waiting_for: string;
  narrowed?: boolean;
  warnings?: string[];
  fork?: { from: string; state: string; replayed: number; total: number; detail?: string; lost_changes?: number };
  task?: { kind: "migrate" | "erase"; state: "running" | "done" | "failed"; done: number; total: number; detail: string };
  migrations?: (Stamp & { version: number; earlier_spec: Spec })[];
  erasures?: (Stamp & { version: number; events: number })[];
  inputs?: InputStatus[];
  sinks?: SinkStatus[];
}

interface JobList {
  jobs: Job[];
  unavailable?: { name: string; detail: string }[];
  next?: string;
}

interface StoredEvent {
  id: string;
  time: string;
  sealed: boolean;
  event: Fields;
}

interface EventChange extends Stamp {
  version: number;
  event: Fields | null;
}

interface Refusal {
  line: number;
  id: string;
  code: string;
  detail: string;
}

interface RefusedLine extends Refusal, Stamp {
  version: number;
  place?: string;
  event: unknown;
}

interface Receipt extends Record<"version" | "inserted" | "replaced" | "retracted" | "unchanged" | "filtered" | "refused", number> {
  watermark: string | null;
  duplicate: boolean;
  refusals: Refusal[];
  warnings: string[];
  changes?: Change[];
  total_changes?: number;
  made_final?: number;
}

interface MigrationPreview {
  differences: string[];
  rows: Record<"inserted" | "updated" | "deleted" | "unchanged", number>;
  changes: Change[];
}

interface Column {
  name: string;
  kind: "text" | "number" | "time";
  example: string;
}

interface Token {
  name: string;
  token?: string;
  rights: Right[];
  jobs: string[];
  key?: string[];
  created_by?: string;
  expires_at?: string;
}
