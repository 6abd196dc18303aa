// Explains a row: what it is now, the events in it, and how it came to be.
/** @import {Context} from "../job/page.js" */
import { addressWith, earlierMoment, identity, openRow, rowQuery } from "../data/address.js";
import { call, hasStatus } from "../data/api.js";
import { may } from "../data/session.js";
import { writableInputs } from "../data/spec.js";
import { amend } from "../edit/amend.js";
import { modal } from "../lib/dialog.js";
import { h, update } from "../lib/dom.js";
import { count, errorText, keyText, valueText } from "../lib/format.js";
import { PagedList } from "../lib/list.js";
import { spanText } from "../lib/time.js";
import { badge, button, hint, loading, notice, problem, stat } from "../lib/widgets.js";
import { allowRestating } from "../manage/restating.js";
import { eventItem } from "./event.js";
import { rowHistory } from "./history.js";
import { findRow } from "./read.js";

/** The address before the present one, within this page's life. */
let previous = "";
addEventListener("hashchange", (event) => (previous = new URL(event.oldURL).hash));

/** Leaves the address of an open row. If the row was opened from here, that is a step back. */
function leaveRow() {
  const closed = addressWith({ row: undefined });
  if (previous === closed) history.back();
  else location.replace(closed);
}

/**
 * @param {Row | undefined} row
 * @param {number} version
 */
function summary(row, version) {
  if (!row) {
    const why = rowQuery().fill ? "It may only fill a gap." : "If it had one before, its history says what became of it.";
    return notice(`Version ${count(version)} has no such row. ${why}`);
  }
  return [
    h("dl", { class: "card stats compact" },
      stat("Phase", badge(row.phase)),
      stat("Events", count(row.count)),
      !row.ids && Object.entries(row.values).map(([name, value]) => stat(name, valueText(value))),
      stat("At version", count(version))),
    ...Object.entries(row.errors ?? {}).map(([name, why]) => problem(`${name} failed: ${why}`)),
  ];
}

/**
 * Reports whether the job and the token allow a change to a row's events.
 * @param {Job} job
 * @param {boolean} isFinal
 */
const mayChange = (job, isFinal) => may("write") && (!isFinal || (job.spec.restate && may("restate")));

/**
 * Says how a final row can be changed, or why it cannot.
 * @param {Context} context
 */
function finalNotice({ watch, job }) {
  if (!job.spec.restate) {
    const remedy = may("admin") ? button("Allow restatements…", () => allowRestating(watch), "link") : "An admin of the job can allow them.";
    return notice("This row is final, and this job does not allow restatements, so its events cannot be changed. ", remedy);
  }
  if (!may("write", "restate")) return notice("This row is final. Changing it takes a token with the rights write and restate.");
  return notice("This row is final. A change to it is a restatement, which needs a reason and is marked in the history.");
}

/**
 * The events of a row. In a job with no window, the server lists those of all rows that have its key and time.
 * @param {Context} context
 * @param {RowName} row
 * @param {() => boolean} isFinal
 */
function memberList({ watch, job }, { key, start, end, ids }, isFinal) {
  let version = 0;
  /** @param {string} [cursor] */
  async function read(cursor) {
    /** @type {StoredEvent[]} */
    const events = [];
    do {
      /** @type {{events: StoredEvent[], version: number, next?: string}} */
      const page = await call(`${watch.path}/members`, { query: { ...earlierMoment(), key, start, end, limit: ids ? 1000 : 50, cursor } });
      events.push(...page.events.filter(({ id }) => !ids || ids.includes(id)));
      version = page.version;
      cursor = ids && events.length === ids.length ? undefined : page.next;
    } while (ids && cursor);
    return { items: events.map((event) => ({ event, isFinal: isFinal() })), next: cursor };
  }
  /** @param {{event: StoredEvent, isFinal: boolean}} item */
  function build({ event, isFinal }) {
    const mayEdit = !earlierMoment() && mayChange(job, isFinal);
    return eventItem(watch, job, event, mayEdit ? { isFinal, version: () => version } : undefined);
  }
  const readOrNone = (/** @type {string | undefined} */ cursor) => read(cursor).catch((error) => (hasStatus(error, 404) ? { items: [] } : Promise.reject(error)));
  return new PagedList({ read: readOrNone, build, none: hint("None.") });
}

/**
 * Opens a row beside the page, until the signal aborts. It shows the row as it is now, or as the address's earlier moment has it.
 * @param {Context} context
 * @param {RowName} name
 */
export function explain(context, name) {
  const { watch, job, signal } = context;
  /** @type {Row | undefined} */
  let row;
  const isFinal = () => row?.phase === "final";
  const trouble = h("div");
  const head = h("div", { class: "stack summary" }, loading());
  const advice = h("div");
  const tools = h("span", { class: "end" });
  const members = memberList(context, name, isFinal);
  const history = rowHistory(watch, job, name);
  const isEditable = !earlierMoment() && !job.narrowed && writableInputs(job.spec).length > 0;

  async function read() {
    if (earlierMoment() && row) return true;
    let version;
    try {
      ({ row, version } = await findRow(watch, name, earlierMoment() ?? {}));
    } catch (error) {
      update(head, problem(error));
      return false;
    }
    // An amendment goes by the events' own key and time, which do not select the events of a join's row.
    const mayAmend = row && isEditable && !job.spec.join && mayChange(job, isFinal());
    update(head, summary(row, version));
    update(advice, isFinal() && isEditable && finalNotice(context));
    update(tools, mayAmend && !name.ids && button("Amend them…", () => amend(watch, job, row), "small"));
    const outcomes = await Promise.all([members.reload(), history.reload(earlierMoment() && version)]);
    return outcomes.every(Boolean);
  }
  const dialog = modal("drawer", `${keyText(name.key)} · ${spanText(name)}`,
    trouble, head, advice, h("div", { class: "actions rule" }, h("h3", {}, "Events"), tools), members.element, history.element);
  dialog.addEventListener("close", () => {
    const open = openRow();
    if (!signal.aborted && open && identity(open) === identity(name)) leaveRow();
  });
  signal.addEventListener("abort", () => dialog.close());
  watch.changed.listen(() => update(trouble, Boolean(watch.error) && problem(`${errorText(watch.error)} What is shown is out of date.`)), signal);
  watch.follow(read, signal);
}
