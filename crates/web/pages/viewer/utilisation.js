// How busy the ranks were: over time, in which regions, and each by itself.

import { seriesName } from "../common/canvas.js";
import { bar, button, card, el, fill, table } from "../common/dom.js";
import { counted, shownShare, shownTime, threeDigits } from "../common/format.js";
import { STATES, STATE_WORDS, sumsWithin } from "./model.js";
import { STRIP_CELLS, lanesByCell, needsTrace, stateSeries, strip } from "./strips.js";

/** @typedef {Record<import("./model.js").State, number>} StateTimes */
/** @typedef {{ name: string, host: string, lane: number | undefined, times: StateTimes }} RankRow */

const MOST_REGIONS = 8;
/** Of more ranks, the table has those that compute most and least. */
const MOST_RANK_ROWS = 200;

/**
 * A rank counts for each region that it is in, however deep.
 * @param {import("./model.js").Model} model
 * @param {import("./model.js").Piece[][]} rows
 * @param {import("./model.js").Span} span
 */
function regionSeries(model, rows, span) {
  const names = [...model.regionNames.keys()].slice(0, MOST_REGIONS);
  const numbers = model.contexts.map(
    ({ regions }) => new Set(regions.map((it) => names.indexOf(model.nameOf(it)))),
  );
  const counts = lanesByCell(rows, span, STRIP_CELLS, names.length, (context, ns, _, add) =>
    numbers[context].forEach((number) => number >= 0 && add(number, ns)),
  );
  return names.map((name, at) => ({ name, colour: seriesName(at), values: counts[at] }));
}

/**
 * @param {import("./view.js").App} app
 * @returns {Promise<RankRow[]>}
 */
async function rankRows({ model, feed, view: { range } }) {
  const { ranks } = model.run.report;
  if (!model.hasEvents) {
    return ranks.map(({ id, host, computing_seconds: busy, communicating_seconds: overhead }) => {
      return {
        name: `rank ${id}`,
        host,
        lane: undefined,
        times: { busy: busy * 1e9, overhead: overhead * 1e9, idle: 0, paused: 0 },
      };
    });
  }
  return (await feed.rows(range)).rows.map((row, lane) => {
    const { host } = ranks[model.run.lanes[lane].rank];
    return { name: model.laneName(lane), host, lane, times: model.statesOf(sumsWithin([row], range)) };
  });
}

/**
 * @param {import("./view.js").View} view
 * @param {RankRow[]} all
 */
function rankTable(view, all) {
  const whole = (/** @type {StateTimes} */ { busy, overhead, idle }) => busy + overhead + idle;
  const longest = all.reduce((most, { times }) => Math.max(most, whole(times)), 1);
  const byWork = all.toSorted((one, other) => other.times.busy - one.times.busy);
  const shown =
    all.length > MOST_RANK_ROWS ? byWork.toSpliced(MOST_RANK_ROWS / 2, all.length - MOST_RANK_ROWS) : all;
  const rows = shown.map(({ name, host, lane, times }) => [
    lane === undefined
      ? name
      : button(name, () => view.set({ lane, first: lane - 4, count: Math.min(view.look.count, 9) }), {
          class: "link",
        }),
    host,
    bar(STATES.map((state) => [`var(--${state})`, times[state] / longest])),
    ...STATES.map((state) => [
      `${shownTime(times[state])} `,
      el("span", { class: "share" }, shownShare(times[state] / whole(times))),
    ]),
  ]);
  const left = all.length - shown.length;
  return [
    table(["rank", "host", "time", ...STATES.map((state) => `>${STATE_WORDS[state]}`)], rows),
    left > 0 &&
      el("p", { class: "note" }, `These compute most and least. Between them lie ${counted(left, "other")}.`),
  ];
}

/**
 * @param {import("./view.js").App} app
 * @returns {import("./view.js").Panel}
 */
export function utilisationPanel(app) {
  const { model, feed, view } = app;
  const group = model.run.lanes.length;
  const who = model.run.lanes.some(({ thread }) => thread > 0) ? "Threads" : "Ranks";
  const states = strip(view, { title: `${who} in each state`, isStacked: true, shown: threeDigits });
  const regions = strip(view, { title: `${who} in each region`, isStacked: false, shown: threeDigits });
  const ranks = el("div", { class: "scroll by-rank" });
  let summed = "";

  async function update() {
    const span = view.axis;
    if (model.hasEvents) {
      const { rows } = await feed.rows({ ...span, group, cells: STRIP_CELLS });
      states.show({ span, series: stateSeries(model, rows, span, STRIP_CELLS), most: group });
      if (model.regionNames.size)
        regions.show({ span, series: regionSeries(model, rows, span), most: group });
      else
        regions.showNothing(
          "The program marks no regions.",
          "Name its phases with ",
          el("code", {}, model.run.report.library === "PVM" ? "pg_beglab" : "muster_region_begin"),
          ".",
        );
    } else {
      states.showNothing(...needsTrace(model));
      regions.element.hidden = true;
    }
    const range = JSON.stringify(view.range);
    if (summed !== range) fill(ranks, rankTable(view, await rankRows(app)));
    summed = range;
  }
  const element = el(
    "div",
    { class: "stack" },
    states.element,
    regions.element,
    card("Each rank", null, ranks),
  );
  return { id: "utilisation", title: "Utilisation", element, keys: ["from", "to", "start", "end"], update };
}
