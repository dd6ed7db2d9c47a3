// The images waiting for a label. The next one is at hand at once, while the server stores and thinks.
// `current` changes only when the user asks, or a key that is already on its way would label another image.

import { get, put } from "./api.js";

const AHEAD = 6;
const ENOUGH_EXAMPLES = 10;

export class LabelQueue {
  current = null;
  labelled = 0;
  waiting = 0;
  skipped = new Set();
  #ahead = [];
  #steps = [];
  #version = 0;

  /** `refreshed` is called when the counts or the images ahead have changed unasked. */
  constructor(column, review, first, refreshed) {
    Object.assign(this, { column, review, first, refreshed });
  }

  get canUndo() {
    return this.#steps.length > 0;
  }

  get upcoming() {
    return this.#ahead[0];
  }

  /** Resolves once `current` is the image to show, or null if none is left. */
  async ready() {
    if (!this.current && !this.upcoming) await this.#fetch();
    this.current ??= this.#ahead.shift() ?? null;
  }

  async enter(value) {
    const { image, examples } = this.current;
    const earlier = image.entered.includes(this.column) ? image.labels[this.column] : null;
    const step = { suggestion: this.current, earlier };
    this.#advance(step);
    // While examples are few, each changes the suggestions so much that they are worth waiting for.
    if (examples.length < ENOUGH_EXAMPLES) this.#ahead = [];
    this.#count(step, 1);
    try {
      await this.#store(image, value);
    } catch (error) {
      if (this.#steps.includes(step)) this.#count(step, -1);
      this.#steps = this.#steps.filter((other) => other !== step);
      this.refreshed();
      throw error;
    }
  }

  skip() {
    this.skipped.add(this.current.image.id);
    this.#advance({ suggestion: this.current });
  }

  async undo() {
    const step = this.#steps.pop();
    if (this.current) this.#ahead.unshift(this.current);
    this.current = step.suggestion;
    if (this.skipped.delete(this.current.image.id)) return;
    this.#count(step, -1);
    await this.#store(this.current.image, step.earlier);
  }

  #advance(step) {
    this.#steps.push(step);
    this.current = null;
  }

  #count({ suggestion, earlier }, change) {
    if (earlier != null) return;
    const had = this.column in suggestion.image.labels;
    if (!had) this.labelled += change;
    if (had === this.review) this.waiting -= change;
  }

  async #store(image, value) {
    const version = ++this.#version;
    try {
      await put("labels", { image: image.id, column: this.column, value });
    } catch (error) {
      this.#ahead = []; // The server knows which images still wait, or else the next step shows that it is gone.
      throw new Error(`The change to “${image.path}” was not saved: ${error.message}`);
    }
    if (version === this.#version && this.upcoming) this.#fetch().then(this.refreshed, () => {});
  }

  async #fetch() {
    const { column, review, first: image } = this;
    const version = this.#version;
    const count = Math.min(AHEAD + this.skipped.size + 1, 1000);
    const found = await get("labels/suggestions", { column, review, image, count });
    if (version !== this.#version) return; // It does not know of a later label.
    const { labelled, waiting } = found;
    Object.assign(this, { column: found.column, labelled, waiting, first: null });
    const isNew = ({ image: { id } }) => !this.skipped.has(id) && id !== this.current?.image.id;
    this.#ahead = found.suggestions.filter(isNew);
  }
}
