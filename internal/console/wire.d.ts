// The parts of api/openapi.yaml that the console reads.

type Phase = "open" | "closing" | "final";
type Fields = Record<string, unknown>;

interface Row {
  key: string[];
  start: string;
  end: string;
  phase: Phase;
  count: number;
  values: Fields;
  errors?: Record<string, string>;
  ids?: string[];
}

interface Change {
  version?: number;
  op: "insert" | "update" | "delete";
  before: Row | null;
  after: Row | null;
  cause: string[];
}

/** `changes` may be only the first of `total`. */
interface Commit {
  version: number;
  watermark: string | null;
  changes: Change[];
  total: number;
}

interface Input {
  from?: string;
  key?: string | string[];
  revision?: string;
}

interface Spec {
  input?: Input;
  inputs?: Record<string, Input>;
  join?: { type?: string; left: string; right: string; key?: string | string[] };
  window?: { type: string; size?: string; slide?: string; step?: string; gap?: string; unit?: string };
  lateness?: string;
  retention?: string;
  emit?: string;
  aggregates?: Fields;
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
  warnings?: string[];
  fork?: { from: string; state: string; replayed: number; total: number; detail?: string; lost_changes?: number };
  inputs?: { name: string; watermark: string | null; idle: boolean; holds_watermark: boolean; from?: string; lag?: number; last_error?: string }[];
  sinks?: { url: string; version: number; lag: number; failing: boolean; last_error?: string }[];
}

interface StoredEvent {
  id: string;
  time: string;
  sealed: boolean;
  event: Fields;
}

interface RefusedLine {
  version: number;
  line: number;
  id: string;
  code: string;
  detail: string;
  event: unknown;
}

interface Receipt extends Record<"version" | "inserted" | "replaced" | "retracted" | "unchanged" | "filtered" | "refused", number> {
  warnings: string[];
  changes?: Change[];
}
