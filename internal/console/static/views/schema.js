// Renders the prose and the schemas of an OpenAPI document.
/** @import {Leaf} from "../lib/dom.js" */
import { find, h } from "../lib/dom.js";
import { pretty, stringify } from "../lib/json.js";
import { listing, table } from "../lib/widgets.js";

/** @param {string} text */
const inline = (text) => text.split("`").map((part, i) => (i % 2 ? h("code", {}, part) : part));

/** The Markdown that the contract uses: paragraphs, code and tables. */
export function prose(text = "") {
  return text.trim().split(/\n\n+/).filter(Boolean).map((block) => {
    if (!block.startsWith("|")) return h("p", {}, inline(block));
    const [heads, , ...rows] = block.split("\n").map((line) => line.split("|").slice(1, -1));
    return table(heads, rows.map((cells) => cells.map(inline)));
  });
}

/**
 * Opens and focuses an entry of the reference. It first ends any search, which may have hidden that.
 * @param {string} id
 */
export function reveal(id) {
  const search = /** @type {HTMLInputElement} */ (find(".reference input"));
  search.value = "";
  search.dispatchEvent(new Event("input"));
  const entry = document.getElementById(id);
  if (entry instanceof HTMLDetailsElement) entry.open = true;
  entry?.scrollIntoView();
  entry?.querySelector("summary")?.focus({ preventScroll: true });
}

/** Returns the name of the component that a `$ref` points to. @param {string} reference */
export const nameIn = (reference) => reference.slice(reference.lastIndexOf("/") + 1);

/** @param {OpenAPI.Schema} schema @returns {Leaf[]} */
export function typeOf(schema = {}) {
  if (schema.$ref) {
    const name = nameIn(schema.$ref);
    return [h("button", { class: "link", onclick: () => reveal(`schema-${name}`) }, name)];
  }
  const choices = schema.oneOf ?? schema.allOf;
  const type =
    choices ? choices.flatMap((choice) => [" or ", ...typeOf(choice)]).slice(1)
    : schema.enum ? [schema.enum.join(" | ")]
    : schema.items ? ["list of ", ...typeOf(schema.items)]
    : schema.additionalProperties ? ["map of ", ...typeOf(schema.additionalProperties)]
    : [schema.type ?? "any"];
  return schema.nullable ? [...type, " or null"] : type;
}

/** @param {string} title @param {OpenAPI.Parameter[]} fields */
export function fieldTable(title, fields) {
  return fields.length > 0 && table([title, "Type", "Meaning"], fields.map(({ name, required, in: place, description, schema }) => [
    [h("code", {}, name), h("small", { class: "muted" }, [place, required && "required"].filter(Boolean).join(", "))],
    typeOf(schema),
    [prose(description), schema?.default !== undefined && h("p", { class: "muted" }, `Default: ${stringify(schema.default)}`)],
  ]));
}

/**
 * Lists an object's properties, and those of the objects written inside it.
 * @param {OpenAPI.Schema} schema
 * @returns {OpenAPI.Parameter[]}
 */
export function fieldsOf(schema, prefix = "") {
  return Object.entries(schema.properties ?? {}).flatMap(([name, part]) => [
    { name: prefix + name, required: schema.required?.includes(name), description: part.description, schema: part },
    ...fieldsOf(part.items ?? part, `${prefix}${name}${part.items ? "[]" : ""}.`),
  ]);
}

/** @param {unknown} value */
export const sample = (value) => value !== undefined && listing(typeof value === "string" ? value : pretty(value));
