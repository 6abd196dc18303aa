// Questions about a job's spec.

/**
 * Returns a job's inputs by name. The one input of a spec that says "input" has the name "".
 * @param {Spec} spec
 * @returns {[name: string, input: Input][]}
 */
export const inputsOf = (spec) => (spec.inputs ? Object.entries(spec.inputs) : [["", spec.input ?? {}]]);

/**
 * Reports whether an input takes writes. Those of another job's rows, or of a table, are changed there.
 * @param {Input} input
 */
export const takesWrites = (input) => !input.from && input.source?.type !== "postgres";

/** @param {Spec} spec */
export const writableInputs = (spec) => inputsOf(spec).filter(([, input]) => takesWrites(input));

/** @param {Input | undefined} input */
export const keyOfInput = (input) => [input?.key ?? []].flat();

/**
 * Returns the fields of a row's key.
 * @param {Spec} spec
 */
export function keyFields(spec) {
  const { join, inputs } = spec;
  if (join?.key) return [join.key].flat();
  return keyOfInput(join ? inputs?.[join.left] : inputsOf(spec)[0][1]);
}

/**
 * Splits the ID of a stored event, which starts with its input's name if inputs have names.
 * @param {Spec} spec
 * @param {string} storedID
 */
export function locateEvent(spec, storedID) {
  if (!spec.inputs) return { id: storedID, name: undefined, input: spec.input ?? {} };
  const name = storedID.slice(0, storedID.indexOf(":"));
  return { id: storedID.slice(name.length + 1), name, input: spec.inputs[name] ?? {} };
}

/**
 * Returns the spec that a job had at a version.
 * @param {Job} job
 * @param {number} version
 */
export const specAt = (job, version) => job.migrations?.find((migration) => version < migration.version)?.earlier_spec ?? job.spec;

/** @param {Spec["window"]} window */
function windowText(window) {
  if (!window) return "A row for each event";
  if (window.gap) return `Sessions with a ${window.gap} gap`;
  if (window.unit) return `Calendar ${window.unit}s`;
  const every = window.slide ?? window.step;
  return `${window.size} ${window.type} windows${every ? ` every ${every}` : ""}`;
}

/** @param {Spec} spec */
export function specText(spec) {
  const { join, inputs = {} } = spec;
  const upstreams = inputsOf(spec).flatMap(([, input]) => input.from ?? input.source?.type ?? []);
  return [
    windowText(spec.window),
    keyFields(spec).length > 0 && `by ${keyFields(spec).join(" / ")}`,
    join ? `${join.type ?? "inner"} join of ${join.left} and ${join.right}` : Object.keys(inputs).join(" + "),
    upstreams.length > 0 && `from ${upstreams.join(", ")}`,
    spec.lateness && `${spec.lateness} lateness`,
  ].filter(Boolean).join(" · ");
}
