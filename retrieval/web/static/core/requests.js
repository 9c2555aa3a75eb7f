// How screens get their data. A request that is no longer wanted is aborted, so its reply can never reach the page.
import { decisionsAfter } from "./decide.js";
import { NoAnswer, get, pause } from "./server.js";
import { complain, redraw, state } from "./state.js";

/** The outcome of the last thing that was asked for, such as a job or a folder's listing. */
export class Latest {
  value;
  error;
  #controller = null;

  get isBusy() {
    return this.#controller !== null;
  }

  /** Runs `work(signal)` in place of any earlier work. Resolves to its value, unless it failed or was aborted. */
  async run(work) {
    this.abort();
    this.#controller = new AbortController();
    const { signal } = this.#controller;
    let value, error;
    try {
      value = await work(signal);
    } catch (failure) {
      error = failure;
    }
    if (signal.aborted) return undefined;
    this.#controller = null;
    Object.assign(this, { value, error });
    this.onSettled();
    return value;
  }

  onSettled() {
    redraw();
  }

  abort() {
    this.#controller?.abort();
    this.#controller = null;
  }

  forget() {
    this.abort();
    this.value = this.error = undefined;
  }
}

/**
 * Data that is kept up to date for as long as a screen that lists it among its `resources` is open.
 *
 * `path()` says what is wanted now, or is falsy if nothing is. When it changes, the request under way is aborted.
 * When `version()` changes, that request may finish first, or a long scoring would never let one through.
 * `rest` is the least time between two requests for one path, in milliseconds.
 */
export class Resource {
  /** The last reply for any path, for a screen that keeps showing it until the next has come. */
  last;
  #request = new Latest();
  #options;
  #asked = null; // the path, version and revision of the last request
  #answered = null; // the same, of the last one that came back
  #isResting = false;
  #waiting = [];

  constructor(path, options = {}) {
    this.path = path;
    this.#options = { version: () => state.listRevision, onReply() {}, onError: complain, rest: 0, ...options };
    this.#request.onSettled = () => this.#settle();
  }

  /** The reply for the path that is wanted now. It is undefined until that has come. */
  get value() {
    return this.#isWanted(this.#answered) ? this.last : undefined;
  }

  get error() {
    return this.#isWanted(this.#asked) ? this.#request.error : undefined;
  }

  get isCurrent() {
    return this.#isWanted(this.#answered) && this.#answered.version === this.#options.version();
  }

  /** This tab's decisions that `value` may not show yet, oldest first. */
  get unshownDecisions() {
    return decisionsAfter(this.#answered?.revision ?? state.revision);
  }

  /** Resolves once a request that knows of all changes up to now has come back, or has been refused. */
  whenAnswered() {
    if (this.isCurrent) return Promise.resolve();
    return new Promise((resolve) => this.#waiting.push({ revision: state.listRevision, resolve }));
  }

  keepUp() {
    const wanted = { path: this.path(), version: this.#options.version(), revision: state.revision };
    if (!wanted.path) return this.stop();
    if (wanted.path !== this.#asked?.path) this.stop();
    else if (wanted.version === this.#asked.version || this.#request.isBusy || this.#isResting) return;
    this.#asked = wanted;
    this.#request.run((signal) => get(wanted.path, signal));
  }

  stop() {
    this.#request.forget();
    this.#asked = this.#answered = null;
  }

  #isWanted(request) {
    return request !== null && request.path === this.path();
  }

  #settle() {
    const { value, error } = this.#request;
    if (error instanceof NoAnswer) {
      this.#asked.version = Symbol("unanswered"); // so it is asked for again at the next sign of life
      return;
    }
    if (error) {
      this.#answered = null;
      this.#options.onError(error);
    } else {
      this.#answered = this.#asked;
      this.last = value;
      this.#options.onReply(value);
    }
    const isServed = ({ revision }) => revision <= this.#asked.revision || this.isCurrent;
    for (const { resolve } of this.#waiting.filter(isServed)) resolve();
    this.#waiting = this.#waiting.filter((waiter) => !isServed(waiter));
    if (this.#options.rest) this.#rest();
    redraw();
  }

  async #rest() {
    this.#isResting = true;
    await pause(this.#options.rest);
    this.#isResting = false;
    redraw();
  }
}

let followed = [];

/** Keeps these resources up to date, and stops all others. */
export function follow(resources) {
  for (const resource of followed) if (!resources.includes(resource)) resource.stop();
  followed = resources;
  if (!state.offline) for (const resource of resources) resource.keepUp();
}
