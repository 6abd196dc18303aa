import { changing, hasStatus, jobPath, request } from "./api.js";
import { readJob } from "./watch.js";

const namePattern = /^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$/;

/** @param {string} name */
export function checkJobName(name) {
  if (!namePattern.test(name)) throw new Error("Give the job a name of up to 64 letters, digits, _, . or -, which starts with a letter or a digit.");
}

/** @param {string} name */
export const nameTaken = (name) => new Error(`That name is taken: there is a job ${name}. Choose another.`);

/** Creates jobs. The server takes an equal spec for a repeat, so this tells a job that it has made from one that was there. */
export class Creation {
  /** The names for which a request got no answer. @type {Set<string>} */
  #unanswered = new Set();

  /**
   * Deletes a job that this has created, unless something has been written to it or another has taken its name.
   * @param {string} name
   * @param {string} incarnation
   */
  async undo(name, incarnation) {
    const found = await readJob(name).catch((error) => (hasStatus(error, 404) ? undefined : Promise.reject(error)));
    if (found?.incarnation === incarnation && found.job.version === 0) await request(jobPath(name), { method: "DELETE" });
  }

  /**
   * Creates a job that has no events, and returns its incarnation.
   * @param {string} name
   * @param {string} spec
   */
  async create(name, spec) {
    checkJobName(name);
    let status;
    try {
      ({ status } = await changing(request(jobPath(name), { method: "PUT", body: spec }), "It is safe to try again."));
    } catch (error) {
      if (hasStatus(error, 0)) this.#unanswered.add(name);
      throw hasStatus(error, 409) ? nameTaken(name) : error;
    }
    if (status === 201) this.#unanswered.add(name);
    const { job, incarnation } = await readJob(name);
    const isOwn = status === 201 || (this.#unanswered.has(name) && job.version === 0);
    this.#unanswered.delete(name);
    if (!isOwn) throw nameTaken(name);
    return incarnation;
  }
}
