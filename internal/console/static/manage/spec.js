// Changes a job's spec: by a patch if no row depends on what differs, and else by a migration.
/** @import {Context} from "../job/page.js" */
/** @import {Child} from "../lib/dom.js" */
/** @import {Difference} from "./difference.js" */
import { call, changing } from "../data/api.js";
import { changeList } from "../job/changes.js";
import { confirmation } from "../lib/dialog.js";
import { fill, h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { parse, pretty, stringify } from "../lib/json.js";
import { stored } from "../lib/stored.js";
import { readObject } from "../lib/syntax.js";
import { action, button, card, caution, hint, labelled, progress, table, textInput, toast } from "../lib/widgets.js";
import { differences, isPatchable, patchOf } from "./difference.js";
import { followTask } from "./task.js";

/** @param {Difference[]} changes */
function differenceTable(changes) {
  const shown = (/** @type {unknown} */ value) => h("code", {}, value === undefined ? "–" : stringify(value));
  return table(["Setting", "Now", "Then"], changes.map(({ path, before, after }) => [h("code", {}, path.join(".")), shown(before), shown(after)]));
}

/**
 * A change that has been previewed. `warning` says what cannot be undone, if anything.
 * @typedef {{verb: string, findings: Child, warning: string, send: () => Promise<void>}} Plan
 */

/**
 * @param {Context} context
 * @param {Difference[]} changes
 * @returns {Plan}
 */
function planPatch({ watch }, changes) {
  const expires = changes.some(({ path }) => path[0].endsWith("retention"));
  const allowsRestating = changes.some(({ path, after }) => path[0] === "restate" && after);
  return {
    verb: "Patch",
    findings: hint(allowsRestating
      ? "No row changes. If there are final rows, a migration brings their events back."
      : "No row depends on these settings, so they change at once."),
    warning: expires ? "Events, history and rows that are older than the retention are deleted." : "",
    async send() {
      await changing(call(watch.path, { method: "PATCH", body: stringify(patchOf(changes)) }), "Details has the spec as it is now.");
      toast("The spec is patched");
      watch.noteWrite();
    },
  };
}

/**
 * @param {Context} context
 * @param {Fields} spec
 * @returns {Promise<Plan>}
 */
async function planMigration({ watch }, spec) {
  const migration = { method: "POST", body: stringify({ spec }) };
  /** @type {MigrationPreview} */
  const { rows, changes } = await call(`${watch.path}/migrate`, { ...migration, query: { dry_run: true } });
  const counts = /** @type {const} */ (["inserted", "updated", "deleted", "unchanged"]).map((what) => `${count(rows[what])} ${what}`);
  const reason = textInput("reason");
  return {
    verb: "Migrate",
    findings: [h("h3", {}, `Rows: ${counts.join(", ")}`), ...changeList(changes.slice(0, 20), rows.inserted + rows.updated + rows.deleted), labelled("Reason", reason)],
    warning: "All rows are computed again, final ones too. Readers of the changelog and sinks start again from a snapshot.",
    async send() {
      await changing(call(`${watch.path}/migrate`, { ...migration, query: { reason: reason.value.trim() || undefined } }), "Details lists the migration if it has run.");
      followTask(watch);
    },
  };
}

/**
 * A spec that is being typed, and the one that it started from. One that has been sent is kept until the job's spec has changed,
 * since a migration may yet fail.
 * @typedef {{base: string, text: string, isSent?: boolean}} Draft
 */

/** @param {Context} context */
export function specEditor(context) {
  const { watch, job } = context;
  const current = pretty(job.spec);
  const saved = stored("sessionStorage", `spec.${job.name}@${watch.incarnation}`);
  /** @type {Draft | null} */
  const kept = JSON.parse(saved.get() || "null");
  const draft = kept && !(kept.isSent && kept.base !== current) ? kept : { base: current, text: current };
  if (draft !== kept) saved.set("");
  const text = h("textarea", { name: "spec", rows: Math.min(20, current.split("\n").length + 2), spellcheck: "false" }, draft.text);
  const outdated = "Someone has changed the job’s spec since you began. Copy what you need of your text, and start again from the present spec.";
  const errors = h("div", {}, draft.base !== current && caution(outdated));
  const result = h("div", { class: "preview", tabindex: -1 });

  text.oninput = () => {
    saved.set(text.value === draft.base ? "" : JSON.stringify({ base: draft.base, text: text.value }));
    fill(result);
  };
  function startAgain() {
    saved.set("");
    draft.base = current;
    text.value = current;
    fill(errors);
    fill(result);
  }
  async function checkBase() {
    if (pretty((await watch.checkSame()).spec) !== draft.base) throw new Error(outdated);
  }
  /**
   * @param {Difference[]} changes
   * @param {Plan} plan
   */
  function offer(changes, { verb, findings, warning, send }) {
    const failure = h("div");
    const confirmed = warning ? confirmation(warning, job.name) : undefined;
    async function apply() {
      confirmed?.check();
      await checkBase();
      const typed = saved.get();
      saved.set(JSON.stringify({ base: draft.base, text: text.value, isSent: true })); // The editor is built anew as soon as the spec has changed, which may be before the answer comes.
      await send().catch((error) => {
        saved.set(typed);
        throw error;
      });
      fill(result);
    }
    fill(result, h("form", { class: "stack" },
      differenceTable(changes), findings, confirmed?.element, failure, h("div", {}, action(verb, failure, apply, confirmed ? "danger" : "primary"))));
    result.focus();
  }
  async function preview() {
    const typed = text.value;
    const spec = readObject(typed);
    const changes = differences(parse(draft.base), spec);
    if (!changes.length) throw new Error("This is the job’s present spec. Change something in it first.");
    await checkBase();
    fill(result, progress("Working out what would change", 0, 0));
    const plan = changes.every(isPatchable) ? planPatch(context, changes) : await planMigration(context, spec).finally(() => fill(result));
    if (text.value === typed) offer(changes, plan);
  }
  return card("Change the spec",
    h("form", { class: "stack" },
      labelled("Spec", text, "The job goes on taking writes while it is patched or migrated."),
      errors,
      h("div", { class: "actions" }, action("Preview the change", errors, preview), button("Start again", startAgain))),
    result);
}
