import { labelled, select } from "../lib/widgets.js";

/**
 * Asks which of some inputs a write is for, unless there is no choice.
 * @param {[name: string, input: Input][]} inputs
 */
export function inputChoice(inputs) {
  const list = select("input", inputs.map(([name]) => [name, name]));
  return { field: inputs.length > 1 && labelled("Input", list), list, read: () => list.value || undefined };
}
