// The small things that the screens are made of.

import { bar, el, emptyState, svg, table } from "../common/dom.js";
import { addressOf } from "./place.js";

/** @typedef {import("../common/dom.js").Child} Child */
/**
 * @typedef {object} Machine What `api/machine` gives.
 * @property {string} name
 * @property {string} user
 * @property {string} time
 * @property {string | null} pool
 * @property {string | null} pool_problem
 * @property {number} cpus
 * @property {number} load_1m
 * @property {number} memory_bytes
 * @property {number} memory_used_bytes
 * @property {{ process: number, command: string, elapsed_seconds: number }[]} runs
 */
/** @typedef {{ poller: import("./polling.js").Poller, machine: () => Machine }} App */

/** How many samples a small chart shows. */
const TREND_LENGTH = 60;
const TONES = {
  busy: ["running"],
  good: ["up", "finished"],
  warning: ["waiting", "drained", "silent"],
  bad: ["down", "unhealthy", "failed", "timed-out", "out-of-memory", "lost"],
};

/** @param {string} state A node's or a job's. */
export function toneOf(state) {
  return Object.entries(TONES).find(([, states]) => states.includes(state))?.[0] ?? "plain";
}

/** @param {string} state */
export function badge(state) {
  return el("span", { class: `badge ${toneOf(state)}` }, state);
}

/** @param {number | null | undefined} seconds */
export function shownSpan(seconds) {
  if (seconds === null || seconds === undefined) return "–";
  if (seconds < 9.95) return `${Number(seconds.toFixed(1))} s`;
  const whole = Math.round(seconds);
  const pair = (/** @type {number} */ count, /** @type {number} */ size, large = "", small = "") =>
    `${Math.floor(count / size)} ${large}${count % size ? ` ${count % size} ${small}` : ""}`;
  if (whole < 60) return `${whole} s`;
  if (whole < 3600) return pair(whole, 60, "min", "s");
  if (whole < 86400) return pair(Math.floor(whole / 60), 60, "h", "min");
  return pair(Math.floor(whole / 3600), 24, "d", "h");
}

/** In the reader's time zone, and with its day unless that is today. @param {string | number | null} time */
export function shownClock(time) {
  if (time === null) return "–";
  const date = new Date(time);
  const isToday = date.toDateString() === new Date().toDateString();
  const day = isToday ? "" : `${date.toLocaleDateString("en", { month: "short", day: "numeric" })}, `;
  return day + date.toLocaleTimeString("en", { hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
}

/** @param {string[]} names */
export function shownNames(names, most = 3) {
  const rest = names.length > most ? ` and ${names.length - most} more` : "";
  return names.slice(0, most).join(", ") + rest || "–";
}

/** @param {string} id */
export function jobLink(id, label = id) {
  return el("a", { href: addressOf({ job: id }), class: "id" }, label);
}

/** One of muster's sentences, in which backquotes mark a command. @param {string} text */
export function worded(text) {
  return text.split("`").map((part, at) => (at % 2 ? el("code", {}, part) : part));
}

/** A line that is cut where it does not fit. @param {string} text */
export function clipped(text) {
  return el("span", { class: "clipped", title: text }, text);
}

/**
 * @param {number} share
 * @param {string} text
 */
export function gauge(share, text, colour = "busy") {
  return el("span", { class: "gauge" }, bar([[`var(--${colour})`, share]]), el("span", {}, text));
}

/**
 * A table whose rows keep their elements as others come and go.
 * @template Row
 * @param {string[]} headings
 * @param {Row[]} rows
 * @param {(row: Row) => string | number} rowKey
 * @param {(row: Row) => (Child | Child[])[]} cellsOf
 */
export function listing(headings, rows, rowKey, cellsOf) {
  const made = table(headings, rows.map(cellsOf));
  rows.forEach((row, at) => (made.tBodies[0].rows[at].dataset.key = String(rowKey(row))));
  return el("div", { class: "listing" }, made);
}

/**
 * Adds a sample to those that are kept under `name`, and gives them all.
 * @param {Map<string, number[]>} trends
 * @param {string} name
 * @param {number} value
 */
export function trended(trends, name, value) {
  const samples = [...(trends.get(name) ?? []), value].slice(-TREND_LENGTH);
  trends.set(name, samples);
  return samples;
}

/**
 * @param {number[]} samples The latest last.
 * @param {number} top What fills its height, unless a sample is more.
 */
export function sparkline(samples, top) {
  const [most, values] = [
    Math.max(top, ...samples) || 1,
    samples.length > 1 ? samples : [...samples, ...samples],
  ];
  const points = values.map((value, at) => `${(100 * at) / (values.length - 1)},${98 - (94 * value) / most}`);
  return svg(
    "svg",
    { class: "sparkline", viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" },
    svg("polygon", { points: `0,100 ${points.join(" ")} 100,100` }),
    svg("polyline", { points: points.join(" ") }),
  );
}

/**
 * One large figure.
 * @param {string} title
 * @param {string} figure
 * @param {string} rest What follows it, smaller.
 * @param {Child} below
 */
export function tile(title, figure, rest, below = undefined) {
  const value = el("p", {}, el("strong", {}, figure), " ", el("span", { class: "quiet" }, rest));
  return el("section", { class: "card tile", "aria-label": title }, el("h2", {}, title), value, below);
}

/** @param {[string, Child | Child[]][]} pairs Those with no value are left out. */
export function factList(pairs) {
  const item = (/** @type {[string, Child | Child[]]} */ [name, value]) =>
    (value || value === 0) && el("div", { "data-key": name }, el("dt", {}, name), el("dd", {}, value));
  return el("dl", { class: "facts" }, pairs.map(item));
}

/**
 * Links, of which one is the page as it stands.
 * @param {string} label
 * @param {{ title: string, href: string, isChosen: boolean }[]} entries
 */
export function choices(label, entries) {
  const links = entries.map(({ title, href, isChosen }) =>
    el("a", { href, "data-key": title, "aria-current": isChosen && "true" }, title),
  );
  return el("nav", { class: "choices", "aria-label": label }, links);
}

/** @param {string} what Such as "a queue". */
export function withoutPool(what) {
  const advice = [el("code", {}, "muster up"), " starts a pool, and so does "];
  const link = el("a", { href: addressOf({ page: "submit" }) }, "submitting a job");
  return el(
    "div",
    { class: "card" },
    emptyState(`No pool is up, so there is no ${what}.`, advice, link, "."),
  );
}
