// Charts over time, which follow the timeline's axis.

import { colour, freshPen, roundStep, withTip } from "../common/canvas.js";
import { card, el, emptyState, fill, legend, swatch } from "../common/dom.js";
import { shownInstant } from "../common/format.js";
import {
  GUTTER,
  RULER_HEIGHT,
  drawMarks,
  drawRuler,
  followDrags,
  scaleOf,
  selecting,
  turnWheel,
} from "./axis.js";
import { STATES, STATE_WORDS, eachCell, partsWithin } from "./model.js";

/** @typedef {import("./model.js").Span} Span */
/** One value for each cell. @typedef {{ name: string, colour: string, values: Float64Array }} Series */
/** Without `most`, the axis fits the values. @typedef {{ span: Span, series: Series[], most?: number }} Chart */

export const STRIP_CELLS = 300;
/** Lines differ in their dashes too, for those who cannot tell their colours apart. */
const DASHES = [[], [6, 3], [2, 2], [8, 2, 2, 2]];

/**
 * For each cell, how many lanes were in each of some categories, on average.
 * @param {import("./model.js").Piece[][]} rows
 * @param {Span} span
 * @param {number} cells
 * @param {number} categories
 * @param {(context: number, ns: number, wait: number, add: (category: number, ns: number) => void) => void} sort
 */
export function lanesByCell(rows, span, cells, categories, sort) {
  const counts = Array.from({ length: categories }, () => new Float64Array(cells));
  const width = (span.to - span.from) / cells;
  for (const piece of rows.flat()) {
    eachCell(piece[0], piece[1], span, cells, (cell, part) => {
      const add = (/** @type {number} */ category, /** @type {number} */ ns) =>
        (counts[category][cell] += ns / width);
      partsWithin(piece, part, (context, ns, wait) => sort(context, ns, wait, add));
    });
  }
  return counts;
}

/**
 * @param {import("./model.js").Model} model
 * @param {import("./model.js").Piece[][]} rows
 * @param {Span} span
 * @param {number} cells
 * @returns {Series[]}
 */
export function stateSeries(model, rows, span, cells) {
  const counts = lanesByCell(rows, span, cells, STATES.length, (context, ns, wait, add) => {
    const state = STATES.indexOf(model.contexts[context].state);
    if (state >= 0) add(state, ns - wait);
    add(STATES.indexOf("idle"), wait);
  });
  return STATES.map((state, at) => ({ name: STATE_WORDS[state], colour: state, values: counts[at] }));
}

/**
 * @param {import("./axis.js").Scale} scale
 * @param {Span} span
 * @param {number} cells
 */
function cellEdges(scale, { from, to }, cells) {
  return Array.from({ length: cells + 1 }, (_, cell) =>
    Math.round(scale.x(from + ((to - from) * cell) / cells)),
  );
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {import("./axis.js").Scale} scale
 * @param {Required<Chart>} chart
 * @param {{ top: number, bottom: number }} place
 */
export function drawStacked(pen, scale, { span, series, most }, { top, bottom }) {
  const floors = new Float64Array(series[0]?.values.length ?? 0).fill(bottom);
  const edges = cellEdges(scale, span, floors.length);
  for (const { colour: name, values } of series) {
    pen.fillStyle = colour(name);
    pen.beginPath();
    values.forEach((value, cell) => {
      const height = Math.min(((bottom - top) * value) / most, floors[cell] - top);
      floors[cell] -= height;
      pen.rect(edges[cell], floors[cell], edges[cell + 1] - edges[cell], height);
    });
    pen.fill();
  }
}

/** @type {typeof drawStacked} */
function drawLines(pen, scale, { span, series, most }, { top, bottom }) {
  for (const [number, { colour: name, values }] of series.entries()) {
    const edges = cellEdges(scale, span, values.length);
    const line = new Path2D();
    const known = [...values.keys()].filter((cell) => !Number.isNaN(values[cell]));
    for (const cell of known) {
      for (const x of [edges[cell], edges[cell + 1]])
        line.lineTo(x, bottom - ((bottom - top) * values[cell]) / most);
    }
    pen.strokeStyle = pen.fillStyle = colour(name);
    pen.lineWidth = 1.75;
    pen.setLineDash(DASHES[number % DASHES.length]);
    pen.stroke(line);
    line.lineTo(edges[(known.at(-1) ?? 0) + 1], bottom);
    line.lineTo(edges[known[0] ?? 0], bottom);
    pen.globalAlpha = 0.25 / series.length;
    pen.fill(line);
    pen.globalAlpha = 1;
  }
}

/**
 * @param {import("./view.js").View} view
 * @param {{ title: string, isStacked: boolean, shown: (value: number) => string, isBinary?: boolean }} kind
 */
export function strip(view, { title, isStacked, shown, isBinary }) {
  const canvas = el("canvas", { class: "strip", role: "img", "aria-label": title });
  const [key, body] = [el("div"), el("div")];
  const scale = () => scaleOf(view.axis, canvas.clientWidth);
  /** @type {Chart} */
  let chart = { span: view.axis, series: [] };

  function paint() {
    const { pen, height } = freshPen(canvas);
    const place = { top: 8, bottom: height - RULER_HEIGHT };
    const peak = Math.max(1e-3, ...chart.series.flatMap(({ values }) => [...values].filter(Number.isFinite)));
    const unit = isBinary ? 1024 ** Math.max(0, Math.floor(Math.log2(peak) / 10)) : 1;
    const most = chart.most ?? unit * roundStep(Math.max(peak, isBinary ? 2 : 0) / unit);
    drawRuler(pen, scale(), { y: height - 11, ...place });
    pen.textAlign = "right";
    for (const share of [0, 0.5, 1]) {
      const y = Math.round(place.bottom - share * (place.bottom - place.top));
      pen.fillStyle = colour("rule");
      pen.fillRect(GUTTER, y, scale().plot, 1);
      pen.fillStyle = colour("quiet");
      pen.fillText(shown(share * most), GUTTER - 8, y);
    }
    pen.beginPath();
    pen.rect(GUTTER, 0, scale().plot, place.bottom + 1);
    pen.clip();
    (isStacked ? drawStacked : drawLines)(pen, scale(), { ...chart, most }, place);
    drawMarks(pen, scale(), view, place);
  }

  withTip(canvas, (x) => {
    const { span, series } = chart;
    const [time, cells] = [scale().time(x), series[0]?.values.length ?? 0];
    const cell = Math.floor((cells * (time - span.from)) / (span.to - span.from));
    const line = (/** @type {Series} */ { name, colour, values }) =>
      Number.isFinite(values[cell]) &&
      el("span", {}, swatch(`var(--${colour})`), `${name}: ${shown(values[cell])}`);
    return x < GUTTER || cell >= cells
      ? undefined
      : [el("b", {}, shownInstant(time, scale().perPixel)), ...series.map(line)];
  });
  followDrags(
    canvas,
    ({ offsetX }) => selecting(view, scale(), offsetX),
    (x) => view.set({ at: scale().time(x) }),
  );
  canvas.addEventListener("wheel", (event) => event.ctrlKey && turnWheel(view, scale(), event), {
    passive: false,
  });
  view.watch(["from", "to", "start", "end", "at"], () => canvas.isConnected && paint());

  return {
    element: card(title, key, body),
    /** @param {Chart} fresh */
    show(fresh) {
      chart = fresh;
      fill(key, legend(chart.series.map(({ name, colour }) => [`var(--${colour})`, name])));
      if (!body.contains(canvas)) fill(body, canvas);
      paint();
    },
    /** @param {Parameters<typeof emptyState>} words */
    showNothing(...words) {
      fill(key);
      fill(body, emptyState(...words));
    },
  };
}

/**
 * @param {import("./model.js").Model} model
 * @returns {Parameters<typeof emptyState>}
 */
export function needsTrace(model) {
  if (model.run.report.has_events) return ["No call or region was recorded."];
  return [
    "A profile has no times.",
    "For this view, record the run with ",
    el("code", {}, "muster run --trace FILE"),
    ".",
  ];
}
