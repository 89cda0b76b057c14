// The program's source, with the time of each line beside it.

import { bar, button, card, el, emptyState, fill, legend, table } from "../common/dom.js";
import { baseName, clamp, counted, shownTime } from "../common/format.js";
import { contextSums } from "./calls.js";
import { STATES, STATE_WORDS, isLibraryCall } from "./model.js";

/** @typedef {{ file: string, line: number, busy: number, overhead: number, idle: number, calls: number }} LineCost */

/** Of a longer file, so many lines around the chosen one are shown. */
const MOST_LINES = 4000;
const MOST_HOT_LINES = 30;

const costOf = (/** @type {LineCost} */ { busy, overhead, idle }) => busy + overhead + idle;

/**
 * The costliest is first. Computing is known from samples, and so only for the whole run.
 * @param {import("./view.js").App} app
 */
async function lineCosts(app) {
  /** @type {Map<string, LineCost>} */
  const costs = new Map();
  const at = (/** @type {import("./model.js").Frame} */ { file, line }) => {
    const cost = costs.get(`${line} ${file}`) ?? { file, line, busy: 0, overhead: 0, idle: 0, calls: 0 };
    costs.set(`${line} ${file}`, cost);
    return cost;
  };
  for (const { site, ns, wait, count } of await contextSums(app)) {
    if (!site?.is_call || !site.line) continue;
    const cost = at(site);
    [cost.overhead, cost.idle, cost.calls] = [
      cost.overhead + ns - wait,
      cost.idle + wait,
      cost.calls + count,
    ];
  }
  const { samples, sources } = app.model.run;
  for (const [numbers, count] of app.view.selection ? [] : samples.stacks) {
    const frames = numbers.map((number) => samples.frames[number]);
    const own = frames.findLast(({ file, line }) => line > 0 && (sources.includes(file) || !sources.length));
    if (own && !frames.some(isLibraryCall)) at(own).busy += count * samples.period;
  }
  return [...costs.values()].sort((one, other) => costOf(other) - costOf(one));
}

/**
 * @param {LineCost} cost
 * @param {number} most
 */
function costBar(cost, most) {
  return bar(STATES.map((state) => [`var(--${state})`, cost[/** @type {"busy"} */ (state)] / most]));
}

/**
 * @param {string} text
 * @param {LineCost[]} costs Those of this file.
 * @param {number} most
 * @param {number} chosen
 */
function listing(text, costs, most, chosen) {
  const lines = text
    .replace(/^\uFEFF/, "")
    .replace(/\r?\n$/, "")
    .split(/\r?\n/);
  const first = clamp(chosen - MOST_LINES / 2, 0, Math.max(0, lines.length - MOST_LINES));
  const byLine = new Map(costs.map((cost) => [cost.line, cost]));
  return lines.slice(first, first + MOST_LINES).map((code, offset) => {
    const [line, cost] = [first + offset + 1, byLine.get(first + offset + 1)];
    return el(
      "div",
      {
        class: "line",
        "aria-current": line === chosen && "true",
        title: cost?.calls ? counted(cost.calls, "call") : undefined,
      },
      el("span", { class: "number" }, cost && shownTime(costOf(cost))),
      cost ? costBar(cost, most) : el("span"),
      el("span", { class: "number quiet" }, line),
      el("code", {}, code),
    );
  });
}

/**
 * @param {import("./view.js").App} app
 * @returns {import("./view.js").Panel}
 */
export function sourcePanel(app) {
  const { model, feed, view } = app;
  const { sources } = model.run;
  const options = sources.map((file) => el("option", { value: file, title: file }, baseName(file)));
  const files = el("select", { "aria-label": "File" }, options);
  files.addEventListener("change", () => view.set({ file: files.value, line: 0 }));
  const code = el("div", { class: "listing", tabindex: 0, role: "region", "aria-label": "Source text" });
  const hottest = el("div", { class: "scroll" });

  async function update() {
    const costs = await lineCosts(app);
    const most = costs.length ? costOf(costs[0]) : 1;
    const file = view.look.file || (costs.find((it) => sources.includes(it.file))?.file ?? sources[0] ?? "");
    const own = costs.filter((cost) => cost.file === file);
    const line = view.look.line || (own[0]?.line ?? 0);
    const text = sources.includes(file) ? await feed.source(file) : undefined;
    files.value = file;
    const advice = [
      "Build with ",
      el("code", {}, "-g"),
      ", and record without ",
      el("code", {}, "--no-source"),
      ".",
    ];
    const missing = emptyState(
      file ? `${baseName(file)} is not in this file.` : "No source was recorded.",
      advice,
    );
    fill(code, text === undefined ? missing : listing(text, own, most, line));
    const current = code.querySelector("[aria-current]");
    if (current instanceof HTMLElement) code.scrollTop = current.offsetTop - code.clientHeight / 3;

    const rows = costs.slice(0, MOST_HOT_LINES).map((cost) => [
      button(`${baseName(cost.file)}:${cost.line}`, () => view.set({ file: cost.file, line: cost.line }), {
        class: "link",
      }),
      costBar(cost, most),
      shownTime(costOf(cost)),
    ]);
    fill(
      hottest,
      rows.length ? table(["line", "share", ">time"], rows) : emptyState("No line has any time here."),
    );
  }
  const key = legend(STATES.map((state) => [`var(--${state})`, STATE_WORDS[state]]));
  const element = el(
    "div",
    { class: "sided" },
    card("Source", [key, sources.length > 0 && files], code),
    card("Costliest lines", null, hottest),
  );
  return { id: "source", title: "Source", element, keys: ["start", "end", "file", "line"], update };
}
