// What the user is looking at. The address keeps all of it, so that it can be saved and gone back to.

import { clamp } from "../common/format.js";

/** @typedef {import("./model.js").Span} Span */
/**
 * @typedef {object} Look
 * @property {string} tab
 * @property {number} from The start of the time axis.
 * @property {number} to
 * @property {number} first The first lane that is shown.
 * @property {number} count
 * @property {number} start The start of the selected range, which is empty if there is none.
 * @property {number} end
 * @property {number} at The moment of the replay, and of what has been picked, or -1.
 * @property {number} lane The lane of what has been picked, or -1.
 * @property {string} file
 * @property {number} line
 * @property {string} search
 * @property {number} arrows 1 or 0.
 * @property {number} path
 * @property {string} by What the flame graph and the call graph show: `samples`, `calls`, or whichever fits.
 */
/** @typedef {{ model: import("./model.js").Model, feed: import("./feeds.js").Feed, view: View }} App */
/** @typedef {{ id: string, title: string, element: HTMLElement, keys: (keyof Look)[], update: () => Promise<void> }} Panel */

const SHORTEST_SPAN_NS = 50;
/** Browsers refuse a page that rewrites its address too often. */
const ADDRESS_DELAY_MS = 150;

export class View {
  /** @type {[(keyof Look)[], () => void][]} */
  #listeners = [];
  #timer = 0;

  /** @param {import("./model.js").Model} model */
  constructor(model) {
    this.model = model;
    const tab = model.hasEvents || !model.run.samples.stacks.length ? "utilisation" : "flame";
    /** @type {Look} */
    this.usual = {
      ...{ tab, ...model.whole, first: 0, count: model.run.lanes.length, start: 0, end: 0 },
      ...{ at: -1, lane: -1, file: "", line: 0, search: "", arrows: 1, path: 0, by: "" },
    };
    this.look = this.#mended(this.#readAddress());
    addEventListener("hashchange", () => this.set(this.#readAddress()));
  }

  /** @returns {Span} */
  get axis() {
    return { from: this.look.from, to: this.look.to };
  }

  /** @returns {Span | undefined} */
  get selection() {
    const { start, end } = this.look;
    return start < end ? { from: start, to: end } : undefined;
  }

  /** What the sums are of. Events may lie at the run's very end. */
  get range() {
    return this.selection ?? { from: 0, to: this.model.whole.to + 1 };
  }

  /**
   * @param {(keyof Look)[]} keys
   * @param {() => void} listener
   */
  watch(keys, listener) {
    this.#listeners.push([keys, listener]);
  }

  /** @param {Partial<Look>} changes */
  set(changes) {
    const before = this.look;
    this.look = this.#mended({ ...before, ...changes });
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#writeAddress(), ADDRESS_DELAY_MS);
    for (const [keys, listener] of this.#listeners) {
      if (keys.some((key) => before[key] !== this.look[key])) listener();
    }
  }

  /** The same, as a step that the browser's Back undoes. @param {Partial<Look>} changes */
  go(changes) {
    this.#writeAddress();
    history.pushState(null, "");
    this.set(changes);
  }

  /**
   * @param {number} factor Below 1 it zooms in.
   * @param {number} around The time that stays where it is.
   */
  zoom(factor, around) {
    const { from, to } = this.look;
    const scale = Math.max(factor, SHORTEST_SPAN_NS / (to - from));
    this.set({ from: around - (around - from) * scale, to: around + (to - around) * scale });
  }

  /** @param {number} ns */
  pan(ns) {
    this.set({ from: this.look.from + ns, to: this.look.to + ns });
  }

  /**
   * The changes that bring a time in a lane into sight, and pick it.
   * @param {number} from
   * @param {number} to
   * @param {number} lane
   * @returns {Partial<Look>}
   */
  showing(from, to, lane) {
    const margin = Math.max(1.5 * (to - from), SHORTEST_SPAN_NS);
    const count = Math.min(this.look.count, 24);
    const isShown = count === this.look.count && lane >= this.look.first && lane < this.look.first + count;
    const first = isShown ? this.look.first : lane - Math.floor(count / 2);
    return { from: from - margin, to: to + margin, first, count, at: from, lane };
  }

  /** @param {Look} look */
  #mended(look) {
    const [duration, lanes] = [this.model.whole.to, this.model.run.lanes.length];
    const span = Math.round(clamp(look.to - look.from, SHORTEST_SPAN_NS, duration));
    const from = Math.round(clamp(look.from, 0, duration - span));
    const count = Math.round(clamp(look.count, Math.min(1, lanes), lanes));
    const [start, end] = [look.start, look.end].map((time) => Math.round(clamp(time, 0, duration)));
    const [at, lane] = [clamp(look.at, -1, duration), clamp(look.lane, -1, lanes - 1)].map(Math.round);
    const first = Math.round(clamp(look.first, 0, lanes - count));
    return { ...look, from, to: from + span, first, count, start, end, at, lane };
  }

  /** @returns {Look} */
  #readAddress() {
    const fields = new URLSearchParams(location.hash.slice(1));
    const entries = Object.entries(this.usual).map(([key, usual]) => {
      const text = fields.get(key);
      if (text === null) return [key, usual];
      return [key, typeof usual === "string" ? text : Number.isFinite(Number(text)) ? Number(text) : usual];
    });
    return Object.fromEntries(entries);
  }

  #writeAddress() {
    const keys = /** @type {(keyof Look)[]} */ (Object.keys(this.look));
    const unusual = keys.filter((key) => this.look[key] !== this.usual[key]);
    history.replaceState(
      null,
      "",
      `#${new URLSearchParams(unusual.map((key) => [key, String(this.look[key])]))}`,
    );
  }
}
