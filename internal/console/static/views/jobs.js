import { jobAddress } from "../data/address.js";
import { createExample, examples } from "../data/examples.js";
import { freeName, listJobs, Rates } from "../data/jobs.js";
import { covers, may } from "../data/session.js";
import { specText } from "../data/spec.js";
import { playOnArrival } from "../job/tour.js";
import { paced, poll } from "../lib/async.js";
import { h, sync, update } from "../lib/dom.js";
import { count, errorText } from "../lib/format.js";
import { action, badge, empty, loading, problem } from "../lib/widgets.js";
import { alerts, stats } from "./summary.js";

const jobsShown = 100;

async function startTour() {
  const [example] = examples;
  const name = await freeName(example.name);
  await createExample(name, example);
  playOnArrival(name);
  location.hash = jobAddress(name);
}

function welcomeCard() {
  const errors = h("div");
  return h("section", { class: "card welcome", hidden: true },
    h("div", {}, h("h2", {}, "Aggregates that take corrections"),
      h("p", { class: "muted" }, "Events arrive late, get corrected and are withdrawn, and every window stays exact. See it in a small sample job."), errors),
    action("Watch a session merge", errors, startTour, "primary"));
}

/** @param {{name: string}} job */
const jobCard = ({ name }) => h("a", { class: "card job", href: jobAddress(name) }, h("h2", {}, name), h("p", { class: "tags" }), h("div", { class: "numbers" }));

/** @param {AbortSignal} signal */
export function jobsView(signal) {
  const rates = new Rates();
  /** @type {(Job | {name: string, detail: string})[] | undefined} */
  let all;
  let failure = "";
  const trouble = h("div");
  const list = h("div", { class: "stack" });
  const foot = h("div");
  const filter = h("input", { type: "search", placeholder: "Filter by name", "aria-label": "Filter by name", oninput: draw });
  const welcome = welcomeCard();

  /** @param {number} found */
  function footNote(found) {
    if (!all) return !failure && loading();
    if (found > jobsShown) return empty(`Showing ${jobsShown} of ${count(found)} jobs`, "Filter by name to find the others.");
    if (found > 0) return undefined;
    if (all.length > 0) return empty("No job has that name");
    return empty("No jobs yet", may("admin") ? h("a", { href: "#/new" }, "Create one from your data or an example") : "This token is for none that exists.");
  }
  function draw() {
    const found = all?.filter(({ name }) => name.toLowerCase().includes(filter.value.trim().toLowerCase())) ?? [];
    const shown = found.slice(0, jobsShown);
    welcome.hidden = !all || all.length > 2 || !may("admin") || !covers(`${examples[0].name}*`);
    sync(list, shown, (job) => job.name, jobCard);
    shown.forEach((job, i) => {
      const [, tags, numbers] = list.children[i].children;
      update(tags, "spec" in job ? [h("span", { class: "muted" }, specText(job.spec)), alerts(job)] : badge("bad", "out of service"));
      update(numbers, "spec" in job ? stats(job, rates.of(job.name)) : h("p", { class: "notice bad" }, job.detail));
    });
    list.classList.toggle("stale", Boolean(failure));
    update(trouble, failure && problem(`${failure} ${all ? "What is shown is out of date." : "The jobs cannot be read."}`));
    update(foot, footNote(found.length));
  }
  async function read() {
    try {
      const [{ jobs, unavailable }] = await Promise.all([listJobs(), rates.measure()]);
      all = [...unavailable, ...jobs];
      failure = "";
    } catch (error) {
      failure = errorText(error);
    }
    draw();
  }
  poll(paced(read, 0), 2000, signal);
  draw();
  return h("div", { class: "stack" },
    h("header", { class: "heading" }, h("h1", {}, "Jobs"), filter, may("admin") && h("a", { class: "button", href: "#/new" }, "New job")),
    trouble, welcome, list, foot);
}
