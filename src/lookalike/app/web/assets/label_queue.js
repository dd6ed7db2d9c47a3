// The images waiting for a label. The next one is at hand at once, while the server stores and thinks.

import { get, put } from "./api.js";

const AHEAD = 6;

export class LabelQueue {
  current = null;
  labelled = 0;
  waiting = 0;
  skipped = new Set();
  /** Settles when every change so far has been answered. */
  stored = Promise.resolve();
  #ahead = [];
  #steps = [];
  #version = 0;

  constructor(column, review, first) {
    Object.assign(this, { column, review, first });
  }

  get canUndo() {
    return this.#steps.length > 0;
  }

  /** Resolves once `current` is the image to show, or null if none is left. */
  async ready() {
    if (this.current) return;
    if (!this.#ahead.length) {
      await this.stored;
      await this.#fetch();
    }
    this.current ??= this.#ahead.shift() ?? null;
  }

  enter(value) {
    const { image, examples } = this.current;
    const earlier = image.entered.includes(this.column) ? image.labels[this.column] : null;
    const step = { suggestion: this.current, earlier };
    this.#advance(step);
    // While examples are few, each changes the suggestions so much that they are worth waiting for.
    if (examples.length < 10) this.#ahead = [];
    this.#count(step, earlier == null ? 1 : 0);
    return this.#store(image, value).catch((error) => {
      this.#steps = this.#steps.filter((other) => other !== step);
      if (this.current) this.#ahead.unshift(this.current);
      this.current = step.suggestion;
      throw error;
    });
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
    this.#count(step, step.earlier == null ? -1 : 0);
    await this.#store(this.current.image, step.earlier);
  }

  #advance(step) {
    this.#steps.push(step);
    this.current = null;
  }

  #count({ suggestion }, change) {
    const had = Object.hasOwn(suggestion.image.labels, this.column);
    this.labelled += had ? 0 : change;
    this.waiting -= had === this.review ? change : 0;
  }

  #store(image, value) {
    const version = ++this.#version;
    const done = this.stored.then(() => put("labels", { image: image.id, column: this.column, value }));
    this.stored = done.catch(() => {});
    this.stored.then(() => version === this.#version && this.#ahead.length && this.#fetch()).catch(() => {});
    return done;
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
