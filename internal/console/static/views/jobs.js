import { readText } from "../data/api.js";
import { create, examples } from "../data/examples.js";
import { jobs } from "../data/jobs.js";
import { playOnArrival } from "../job/tour.js";
import { h, update } from "../lib/dom.js";
import { count, specText } from "../lib/format.js";
import { action, badge, empty } from "../lib/widgets.js";
import { freeName } from "./create.js";
import { alerts, stats } from "./summary.js";

const jobsShown = 100;

async function startTour() {
  const [example] = examples;
  const name = freeName(example.name);
  await create(name, await readText(`console/${example.spec}`), example);
  playOnArrival(name);
  location.hash = `#/jobs/${name}`;
}

/** @param {AbortSignal} signal */
export function jobsView(signal) {
  const errors = h("div");
  const list = h("div", { class: "stack" });
  const foot = h("div");
  const filter = h("input", { type: "search", placeholder: "Filter by name", "aria-label": "Filter by name", oninput: draw });
  const welcome = h("section", { class: "card welcome", hidden: true },
    h("div", {}, h("h2", {}, "Aggregates that take corrections"),
      h("p", { class: "muted" }, "Events arrive late, get corrected and are withdrawn, and every window stays exact. See it in a small sample job.")),
    action("Watch a session merge", errors, startTour, "primary"));

  function draw() {
    const matches = (/** @type {{name: string}} */ { name }) => name.toLowerCase().includes(filter.value.toLowerCase());
    const found = [...jobs.unavailable.filter(matches), ...jobs.all.filter(matches)];
    const shown = found.slice(0, jobsShown);
    welcome.hidden = !jobs.loaded || jobs.all.length > 2;
    // Links outlive an update, so that they keep the focus.
    if ([...list.querySelectorAll("h2")].map((title) => title.textContent).join() !== shown.map((job) => job.name).join()) {
      list.replaceChildren(...shown.map(({ name }) =>
        h("a", { class: "card job", href: `#/jobs/${name}` }, h("h2", {}, name), h("p", { class: "tags" }), h("div", { class: "numbers" }))));
    }
    shown.forEach((job, i) => {
      const [, tags, numbers] = list.children[i].children;
      update(tags, "spec" in job ? [h("span", { class: "muted" }, specText(job.spec)), alerts(job)] : badge("bad", "out of service"));
      update(numbers, "spec" in job ? stats(job) : h("p", { class: "notice bad" }, job.detail));
    });
    update(foot,
      !jobs.loaded ? empty(jobs.error ? "The jobs cannot be read" : "Loading…", jobs.error)
      : !found.length ? empty(filter.value ? "No job has that name" : "No jobs yet", h("a", { href: "#/new" }, "Create one from an example"))
      : found.length > jobsShown && empty(`Showing ${jobsShown} of ${count(found.length)} jobs`, "Filter by name to find the others."));
  }
  jobs.changed.listen(draw, signal);
  jobs.refresh();
  draw();
  return h("div", { class: "stack" },
    h("header", { class: "heading" }, h("h1", {}, "Jobs"), filter, h("a", { class: "button", href: "#/new" }, "New job")),
    welcome, errors, list, foot);
}
