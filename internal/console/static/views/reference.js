// The API reference, from the server's own OpenAPI document.
import { call } from "../data/api.js";
import { session } from "../data/session.js";
import { fill, h } from "../lib/dom.js";
import { stringify } from "../lib/json.js";
import { copyable, empty, loading, problem } from "../lib/widgets.js";
import { fieldsOf, fieldTable, prose, reveal, sample, typeOf } from "./schema.js";

const methods = ["get", "put", "post", "patch", "delete"];

/** @param {any} contract @param {any} node */
const resolve = (contract, node) => (node?.$ref ? node.$ref.split("/").slice(1).reduce((/** @type {any} */ at, /** @type {string} */ name) => at[name], contract) : node);

/** @param {any} contract @param {string} title @param {any} body a request's or a response's */
function bodyOf(contract, title, body) {
  const { description, content = {} } = resolve(contract, body);
  return h("section", { class: "stack" }, h("h3", {}, title), prose(description), Object.entries(content).flatMap(([media, { schema, example }]) => [
    h("p", {}, h("code", {}, media), " ", schema && typeOf(schema)),
    sample(example ?? resolve(contract, schema)?.example),
  ]));
}

/** @param {string} text */
const forShell = (text) => `'${text.replaceAll("'", "'\\''")}'`;

/**
 * Returns a command that makes a request, with the document's examples in it.
 * @param {any} contract
 * @param {string} path
 * @param {string} method
 */
function commandFor(contract, path, method) {
  const { parameters = [], requestBody, security } = contract.paths[path][method];
  const all = [...(contract.paths[path].parameters ?? []), ...parameters].map((parameter) => resolve(contract, parameter));
  const url = new URL(path.slice(1), location.href);
  for (const { name, example = name.toUpperCase(), in: place } of all.filter((parameter) => parameter.required)) {
    if (place === "path") url.pathname = url.pathname.replace(`%7B${name}%7D`, example);
    else url.searchParams.set(name, example);
  }
  const words = [method === "get" ? "curl" : `curl -X ${method.toUpperCase()}`, forShell(url.href)];
  if (!security && session.caller?.name !== "") words.push('-H "Authorization: Bearer $ERRATA_TOKEN"');
  if (requestBody) {
    const json = resolve(contract, requestBody).content["application/json"];
    const example = json?.example ?? resolve(contract, json?.schema)?.example;
    words.push(example === undefined ? "--data-binary @FILE" : `-d ${forShell(stringify(example))}`);
  }
  return words.join(" ");
}

/** @param {any} contract @param {string} path @param {string} method */
function operation(contract, path, method) {
  const item = contract.paths[path];
  const { summary, description, parameters = [], requestBody, responses } = item[method];
  return h("details", {},
    h("summary", {}, h("span", { class: `badge method ${method}` }, method.toUpperCase()), h("code", {}, path), h("span", { class: "muted" }, summary)),
    h("div", { class: "stack" },
      prose(description),
      copyable(commandFor(contract, path, method)),
      fieldTable("Parameter", [...(item.parameters ?? []), ...parameters].map((parameter) => resolve(contract, parameter))),
      requestBody && bodyOf(contract, "Request", requestBody),
      Object.entries(responses).filter(([status]) => status !== "default").map(([status, body]) => bodyOf(contract, `Answer ${status}`, body))));
}

/** @param {any} contract */
function render(contract) {
  const routes = Object.keys(contract.paths).flatMap((path) => methods.filter((method) => contract.paths[path][method]).map((method) => [path, method]));
  const { schemas, responses, securitySchemes } = contract.components;
  /** @type {{name: string, description?: string, entries: HTMLElement[]}[]} */
  const groups = [
    ...contract.tags.map((/** @type {{name: string}} */ tag) => ({
      ...tag,
      entries: routes.filter(([path, method]) => contract.paths[path][method].tags?.includes(tag.name)).map(([path, method]) => operation(contract, path, method)),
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
  call("console/openapi.json").then((contract) => fill(page, render(contract)), (error) => fill(page, problem(error)));
  return page;
}
