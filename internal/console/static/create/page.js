// Creates a job, from a person's own data if they have some.
import { jobAddress } from "../data/address.js";
import { changing, jobPath, newIdempotencyKey, upload } from "../data/api.js";
import { Creation } from "../data/creation.js";
import { skipChoice } from "../edit/load.js";
import { uploadProgress } from "../edit/write.js";
import { announce } from "../job/receipt.js";
import { paced } from "../lib/async.js";
import { fill, h } from "../lib/dom.js";
import { errorText } from "../lib/format.js";
import { picker } from "../lib/picker.js";
import { action, card, hint, labelled, problem, textInput } from "../lib/widgets.js";
import { draft } from "./draft.js";
import { exampleList } from "./examples.js";
import { specForm } from "./form.js";
import { inputForData, readColumns, rowPreview } from "./preview.js";

function dataCard() {
  const errors = h("div");
  const survey = paced(async () => {
    const { data } = draft.picked;
    fill(errors);
    const columns = data && (await readColumns(data).catch((error) => fill(errors, problem(error))));
    draft.useColumns(columns ?? []);
  }, 200);
  const element = picker(draft.picked);
  element.addEventListener("input", survey);
  return card("1. Data", element, errors);
}

/** @param {AbortSignal} signal */
function specCard(signal) {
  const text = h("textarea", { name: "spec", rows: 13, spellcheck: "false" }, draft.text);
  text.oninput = () => (draft.text = text.value);
  draft.changed.listen(() => document.activeElement === text || (text.value = draft.text), signal);
  return card("2. Spec", h("div", { class: "create" }, specForm(signal), labelled("The same as text, which can say more", text)));
}

/** Creates the draft's job and loads its data. After a failure, it goes on from the step that failed. */
class Launch {
  #creation = new Creation();
  /** The job that has been created, if one has. @type {{name: string, text: string, incarnation: string} | undefined} */
  #created;
  /** The key under which the data is sent. It stays the same for as long as an attempt may have counted. */
  #key = newIdempotencyKey();
  status = h("div");

  /**
   * @param {string} name
   * @param {string | undefined} onInvalid
   */
  async run(name, onInvalid) {
    const { spec, text, picked } = draft;
    const earlier = this.#created;
    if (earlier?.name !== name || earlier.text !== text) {
      if (earlier?.name === name) await this.#creation.undo(name, earlier.incarnation);
      this.#created = undefined;
      this.#created = { name, text, incarnation: await this.#creation.create(name, text) };
    }
    if (picked.data) announce(name, await this.#load(name, picked.data, { input: inputForData(spec), on_invalid: onInvalid }));
    draft.clear();
    location.hash = jobAddress(name);
  }

  /**
   * @param {string} name
   * @param {Blob} file
   * @param {import("../data/api.js").Query} query
   */
  async #load(name, file, query) {
    const onProgress = (/** @type {number} */ sent) => fill(this.status, uploadProgress(file, sent));
    onProgress(0);
    try {
      const receipt = await changing(upload(`${jobPath(name)}/events`, { query, file, headers: this.#key, onProgress }), "It is safe to try again.");
      fill(this.status);
      return receipt;
    } catch (error) {
      fill(this.status, hint("The job ", h("a", { href: jobAddress(name) }, name), " exists now. Mend the data or the spec if need be, and press Create job again."));
      throw new Error(`The job was created, and loading its data failed. ${errorText(error)}`, { cause: error });
    }
  }
}

function launchCard() {
  const errors = h("div");
  const launch = new Launch();
  const skip = skipChoice();
  const name = textInput("name", draft.name.get(), "usage");
  name.oninput = () => draft.name.set(name.value);
  const creating = action("Create job", errors, () => launch.run(name.value.trim(), skip.read()), "primary");
  return card("4. Create", h("form", { class: "stack" }, h("div", { class: "filters" }, labelled("Name", name), creating, skip.field), errors, launch.status));
}

/** @param {AbortSignal} signal */
export function createView(signal) {
  return h("div", { class: "stack" },
    h("header", { class: "heading" }, h("div", {}, h("h1", {}, "New job"), hint("Start from your own data, or from an example at the end of this page."))),
    dataCard(),
    specCard(signal),
    card("3. First rows", rowPreview(signal)),
    launchCard(),
    exampleList());
}
