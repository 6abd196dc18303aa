// The API reference, from the server's own OpenAPI document.
import { call } from "../data/api.js";
import { session } from "../data/session.js";
import { fill, h } from "../lib/dom.js";
import { stringify } from "../lib/json.js";
import { copyable, empty, loading, problem } from "../lib/widgets.js";
import { fieldsOf, fieldTable, nameIn, prose, reveal, sample, typeOf } from "./schema.js";

/** @type {OpenAPI.Method[]} */
const methods = ["get", "put", "post", "patch", "delete"];

/**
 * An operation with its place in the document. Its parameters include those of its path, and none is a reference.
 * @typedef {OpenAPI.Operation & {path: string, method: OpenAPI.Method, parameters: OpenAPI.Parameter[]}} Route
 */

/**
 * Returns a part, or the component that it refers to.
 * @template {OpenAPI.Referring} T
 * @param {Record<string, T>} components those of the part's kind
 * @param {T} part
 */
const resolve = (components, part) => (part.$ref ? components[nameIn(part.$ref)] : part);

/**
 * @param {OpenAPI.Document} contract
 * @returns {Route[]}
 */
function routesOf({ paths, components }) {
  return Object.entries(paths).flatMap(([path, item]) => methods.flatMap((method) => {
    const operation = item[method];
    if (!operation) return [];
    const parameters = [...(item.parameters ?? []), ...(operation.parameters ?? [])].map((parameter) => resolve(components.parameters, parameter));
    const requestBody = operation.requestBody && resolve(components.requestBodies, operation.requestBody);
    return { ...operation, path, method, parameters, requestBody };
  }));
}

/**
 * @param {OpenAPI.Document} contract
 * @param {{schema?: OpenAPI.Schema, example?: unknown}} media
 */
const exampleOf = (contract, { schema = {}, example } = {}) => example ?? resolve(contract.components.schemas, schema).example;

/**
 * @param {OpenAPI.Document} contract
 * @param {string} title
 * @param {OpenAPI.Body} body
 */
function bodyOf(contract, title, { description, content = {} }) {
  return h("section", { class: "stack" }, h("h3", {}, title), prose(description), Object.entries(content).flatMap(([type, media]) => [
    h("p", {}, h("code", {}, type), " ", media.schema && typeOf(media.schema)),
    sample(exampleOf(contract, media)),
  ]));
}

/** @param {string} text */
const forShell = (text) => `'${text.replaceAll("'", "'\\''")}'`;

/**
 * Returns a command that makes a request, with the document's examples in it.
 * @param {OpenAPI.Document} contract
 * @param {Route} route
 */
function commandFor(contract, { path, method, parameters, requestBody, security }) {
  const url = new URL(path.slice(1), location.href);
  for (const { name, example = name.toUpperCase(), in: place } of parameters.filter((parameter) => parameter.required)) {
    if (place === "path") url.pathname = url.pathname.replace(`%7B${name}%7D`, example);
    else url.searchParams.set(name, example);
  }
  const words = [method === "get" ? "curl" : `curl -X ${method.toUpperCase()}`, forShell(url.href)];
  if (!security && session.caller?.name !== "") words.push('-H "Authorization: Bearer $ERRATA_TOKEN"');
  if (requestBody) {
    const example = exampleOf(contract, requestBody.content?.["application/json"]);
    words.push(example === undefined ? "--data-binary @FILE" : `-d ${forShell(stringify(example))}`);
  }
  return words.join(" ");
}

/**
 * @param {OpenAPI.Document} contract
 * @param {Route} route
 */
function entryOf(contract, route) {
  const { path, method, summary, description, parameters, requestBody, responses } = route;
  const answers = Object.entries(responses).filter(([status]) => status !== "default");
  return h("details", {},
    h("summary", {}, h("span", { class: `badge method ${method}` }, method.toUpperCase()), h("code", {}, path), h("span", { class: "muted" }, summary)),
    h("div", { class: "stack" },
      prose(description),
      copyable(commandFor(contract, route)),
      fieldTable("Parameter", parameters),
      requestBody && bodyOf(contract, "Request", requestBody),
      answers.map(([status, body]) => bodyOf(contract, `Answer ${status}`, resolve(contract.components.responses, body)))));
}

/** @param {OpenAPI.Document} contract */
function render(contract) {
  const routes = routesOf(contract);
  const { schemas, responses, securitySchemes } = contract.components;
  /** @type {{name: string, description?: string, entries: HTMLElement[]}[]} */
  const groups = [
    ...contract.tags.map((tag) => ({
      ...tag,
      entries: routes.filter((route) => route.tags?.includes(tag.name)).map((route) => entryOf(contract, route)),
    })),
    { name: "errors", entries: [h("details", {}, h("summary", {}, "Statuses and codes"), h("div", {}, bodyOf(contract, "Any route may answer", responses.Problem)))] },
    { name: "schemas", entries: Object.entries(schemas).map(([name, schema]) =>
      h("details", { id: `schema-${name}` },
        h("summary", {}, h("code", {}, name)),
        h("div", { class: "stack" }, h("p", { class: "muted" }, typeOf(schema)), prose(schema.description), fieldTable("Field", fieldsOf(schema)), sample(schema.example)))) },
  ];
  const sections = groups.map(({ name, description, entries }) =>
    h("section", { id: `group-${name}`, class: "group" }, h("h2", {}, name), h("p", { class: "muted" }, description), h("div", { class: "card" }, entries)));
  const search = h("input", { type: "search", placeholder: "Search", "aria-label": "Search the reference" });
  const noMatch = h("div", { hidden: true }, empty("No match", "No route, parameter or field has that text."));
  search.oninput = () => {
    const wanted = search.value.trim().toLowerCase();
    groups.forEach(({ entries }, i) => {
      for (const entry of entries) entry.hidden = !entry.textContent?.toLowerCase().includes(wanted);
      sections[i].hidden = entries.every((entry) => entry.hidden);
    });
    noMatch.hidden = sections.some((section) => !section.hidden);
  };
  return [
    h("aside", {}, search, groups.map(({ name }) => h("button", { class: "quiet", onclick: () => reveal(`group-${name}`) }, name))),
    h("div", { class: "stack" },
      h("header", { class: "heading" }, h("h1", {}, "API reference"), h("a", { class: "button", href: "openapi.yaml" }, "openapi.yaml")),
      prose(contract.info.description), prose(`\`Authorization: Bearer TOKEN\` ${securitySchemes.token.description}`), noMatch, sections),
  ];
}

export function referenceView() {
  const page = h("div", { class: "reference" }, loading());
  /** @type {Promise<OpenAPI.Document>} */
  const loaded = call("console/openapi.json");
  loaded.then((contract) => fill(page, render(contract)), (error) => fill(page, problem(error)));
  return page;
}
