// The stacks that the flame graph and the call graph are made of: those that were sampled, or those of regions and calls.

import { button, el, emptyState } from "../common/dom.js";
import { isLibraryCall, sumsWithin } from "./model.js";

/** @typedef {import("./model.js").Frame} Frame */
/** A frame under the name that it is shown by. @typedef {Frame & { name: string, colour: string }} Named */
/** @typedef {{ frames: Named[], ns: number }} Stack */
/** @typedef {import("./model.js").Sum & { frames: Named[], site: import("./model.js").Site | undefined }} ContextSum */

/**
 * What was spent in each context within the range. A profile knows only its calls.
 * @param {import("./view.js").App} app
 * @returns {Promise<ContextSum[]>}
 */
export async function contextSums({ model, feed, view: { range } }) {
  if (!model.hasEvents) {
    return model.run.report.call_sites.map(({ call: name, location, count, seconds }) => {
      const site = { ...location, name, is_call: true };
      return { site, frames: [{ ...site, colour: "overhead" }], ns: seconds * 1e9, wait: 0, count };
    });
  }
  const { rows } = await feed.rows({ ...range, group: model.run.lanes.length });
  const recorded = [...sumsWithin(rows, range)].filter(([id]) => model.contexts[id].state !== "paused");
  return recorded.map(([id, sum]) => {
    const { site, regions } = model.contexts[id];
    const frames = regions.map((it) => ({
      ...model.run.sites[model.run.contexts[it][1]],
      colour: model.contexts[it].colour,
    }));
    if (site?.is_call) frames.push({ ...site, colour: "overhead" });
    return { ...sum, site, frames };
  });
}

/**
 * Samples have no times, so a selected range can only be shown by its calls.
 * @param {import("./view.js").App} app
 */
function showsSamples({ model, view }) {
  const { by } = view.look;
  return model.run.samples.stacks.length > 0 && (by === "samples" || (by !== "calls" && !view.selection));
}

/**
 * @param {import("./view.js").App} app
 * @returns {Promise<Stack[]>}
 */
export async function chosenStacks(app) {
  if (!showsSamples(app)) return (await contextSums(app)).filter(({ ns }) => ns > 0);
  const { frames, stacks, period } = app.model.run.samples;
  const named = frames.map((frame) => {
    const colour = isLibraryCall(frame) ? "overhead" : frame.line ? "busy" : "paused";
    return { ...frame, name: frame.function, colour };
  });
  return stacks.map(([numbers, count]) => {
    // What leads up to `main`, or to a thread's function, is the same in every program.
    const start = numbers.findIndex(
      (it) => !/^(_start|__libc_start|\(libc[.-]|start_thread|_*clone)/.test(named[it].name),
    );
    return { frames: numbers.slice(Math.max(start, 0)).map((it) => named[it]), ns: count * period };
  });
}

/** @param {import("./view.js").App} app */
export function stackChooser(app) {
  const [hasSamples, isSamples] = [app.model.run.samples.stacks.length > 0, showsSamples(app)];
  const choice = (/** @type {string} */ label, /** @type {string} */ by) =>
    button(label, () => app.view.set({ by }), { "aria-pressed": String(isSamples === (by === "samples")) });
  if (!hasSamples && app.model.run.samples.period) return [];
  if (!hasSamples)
    return [
      el(
        "span",
        { class: "quiet" },
        "For the program's own functions, add ",
        el("code", {}, "--profile FILE"),
        ".",
      ),
    ];
  const isWhole = isSamples && app.view.selection;
  return [
    isWhole && el("span", { class: "quiet" }, "Samples are of the whole run."),
    choice("Samples", "samples"),
    choice("Regions and calls", "calls"),
  ];
}

export function noStacks() {
  return emptyState("Nothing was recorded here.", "Select another range, or record a longer run.");
}
