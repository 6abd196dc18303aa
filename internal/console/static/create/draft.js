// The job that a person is about to create. Its name and spec last as long as the tab, and its data until a reload.
import { Notifier } from "../lib/async.js";
import { pretty } from "../lib/json.js";
import { Picked } from "../lib/picker.js";
import { stored } from "../lib/stored.js";
import { readObject } from "../lib/syntax.js";

const blank = pretty({ window: { type: "calendar", unit: "day" } });
const text = stored("sessionStorage", "draft.spec");
/** The last spec that the console has guessed. A draft that still equals it has none of a person's work in it. */
const guessed = stored("sessionStorage", "draft.guess");

/**
 * Returns a first spec for some columns.
 * @param {Column[]} columns
 * @returns {Spec}
 */
function guessSpec(columns) {
  const id = columns.find(({ name }) => /^_?id$/i.test(name));
  const time = columns.find(({ kind }) => kind === "time") ?? columns.find(({ name }) => /time|date|^ts$|_at$/i.test(name));
  const others = columns.filter((column) => column !== id && column !== time && !/id$|^_/i.test(column.name));
  // Digits with a leading zero are a code, such as a postcode.
  const isAmount = (/** @type {Column} */ { kind, example }) => kind === "number" && !/^0\d/.test(example);
  const key = others.find((column) => column.kind !== "time" && !isAmount(column));
  const amount = others.find(isAmount);
  return {
    input: { ...(id && { id: id.name }), ...(time && { time: time.name }), ...(key && { key: [key.name] }) },
    window: { type: "calendar", unit: "day" },
    ...(amount && { aggregates: { total: { fn: "sum", field: amount.name } } }),
  };
}

export const draft = {
  name: stored("sessionStorage", "draft.name"),
  picked: new Picked(),
  /** @type {Column[]} */
  columns: [],
  /** It tells of a new text, and of new columns. */
  changed: new Notifier(),

  get text() {
    return text.get() || blank;
  },

  set text(typed) {
    text.set(typed || " ");
    draft.changed.notify();
  },

  /**
   * Throws if the text is not JSON.
   * @returns {Spec}
   */
  get spec() {
    return readObject(draft.text);
  },

  /** @param {(spec: Spec) => void} change */
  edit(change) {
    const { spec } = draft;
    change(spec);
    draft.text = pretty(spec);
  },

  /**
   * Takes the columns of new data, and guesses a spec for them unless the person has written one.
   * @param {Column[]} columns
   */
  useColumns(columns) {
    draft.columns = columns;
    if (columns.length && [blank, guessed.get()].includes(draft.text)) {
      guessed.set(pretty(guessSpec(columns)));
      text.set(guessed.get());
    }
    draft.changed.notify();
  },

  clear() {
    for (const part of [text, guessed, draft.name]) part.set("");
    draft.picked = new Picked();
    draft.columns = [];
  },
};
