// The timeline: one lane for each thread, under a small picture of the whole run.

import { coalesced } from "../common/api.js";
import { colour, freshPen, withTip } from "../common/canvas.js";
import { button, card, el, fill, legend } from "../common/dom.js";
import { clamp, shownTime } from "../common/format.js";
import { isShortcut } from "../common/frame.js";
import {
  GUTTER,
  RULER_HEIGHT,
  drawMarks,
  drawRuler,
  drawVeil,
  followDrags,
  scaleOf,
  selecting,
  turnWheel,
} from "./axis.js";
import { LaneLayout, MOST_REGION_ROWS, REGION_HEIGHT, STATE_HEIGHT } from "./lanes.js";
import { drawArrows, drawLaneNames, drawMarkers, drawPath, drawRows, regionSlices } from "./lanes.js";
import { STATES, STATE_WORDS } from "./model.js";
import { pickWords, pieceAt, pieceWords } from "./picking.js";
import { searchBox } from "./search.js";
import { drawStacked, stateSeries } from "./strips.js";

/** @typedef {import("./view.js").App} App */

/** All rows together have about so many cells at most, and none is narrower than so many pixels. */
const MOST_TIMELINE_CELLS = 12_000;
const CELL_PIXELS = 2;
/** Lanes that would be thinner are summed up. */
const THINNEST_ROW = 4;
const HINT = "Scroll to zoom, drag to pan, Shift-drag to select a range, click to inspect.";

export const TIMELINE_KEYS = [
  ["W, S or +, −", "Zoom in and out. So does the wheel."],
  ["A, D or ←, →", "Pan. So does a drag."],
  ["↑, ↓ on the timeline", "Move through the ranks. So does the wheel over their names."],
  ["Z, X", "Show fewer or more ranks. So does Alt and the wheel."],
  ["R", "Select the range that is shown. Shift and a drag selects any."],
  ["F", "Fit the selected range, or else the whole run."],
  ["Esc", "Drop the selection."],
  [", and .", "Pick the previous or the next thing in a lane."],
  ["/", "Search. Enter goes to the next match, and Shift-Enter to the previous."],
  ["N, Shift-N", "The same, outside the search field."],
  ["M, C", "Show the messages, and the critical path."],
];

/**
 * The picture of the whole run, on which a drag chooses what the axis shows.
 * @param {App} app
 */
function overview({ model, feed, view }) {
  const canvas = el("canvas", { class: "overview", role: "img", "aria-label": "The whole run" });
  const [cells, group] = [300, model.run.lanes.length];
  /** @type {import("./strips.js").Series[]} */
  let series = [];
  function paint() {
    const { pen, width, height } = freshPen(canvas);
    const [scale, place] = [scaleOf(model.whole, width), { top: 0, bottom: height }];
    drawStacked(pen, scale, { span: model.whole, series, most: group }, place);
    if (view.look.to - view.look.from < model.whole.to) drawVeil(pen, scale, view.axis, place);
    pen.fillStyle = colour("quiet");
    pen.fillText("whole run", 12, height / 2);
  }
  const time = (/** @type {number} */ x) =>
    scaleOf(model.whole, canvas.clientWidth).time(Math.max(x, GUTTER));
  followDrags(
    canvas,
    ({ offsetX }) =>
      (x) =>
        view.set({ from: time(Math.min(x, offsetX)), to: time(Math.max(x, offsetX)) }),
    (x) => view.pan(time(x) - (view.look.from + view.look.to) / 2),
  );
  const load = coalesced(async () => {
    series = stateSeries(model, (await feed.rows({ ...model.whole, group, cells })).rows, model.whole, cells);
    paint();
  });
  return { canvas, paint, load };
}

class Timeline {
  canvas = el("canvas", {
    class: "lanes",
    tabindex: 0,
    role: "application",
    "aria-label": "Timeline of the ranks",
  });
  details = el("div", { class: "details", role: "status" });
  remark = el("span", { class: "quiet" });
  /** @type {import("./feeds.js").Rows} */
  rows = { first: 0, group: 1, rows: [] };
  /** @type {import("./feeds.js").Arrow[]} */
  arrows = [];
  /** @type {import("./feeds.js").Leg[]} */
  legs = [];
  /** @type {import("./model.js").Piece | undefined} */
  picked;

  /** @param {App} app */
  constructor(app) {
    this.app = app;
    this.view = app.view;
    this.model = app.model;
    this.search = searchBox(app);
    this.overview = overview(app);
    const depth = Math.min(
      MOST_REGION_ROWS,
      app.model.run.lanes.reduce((most, it) => Math.max(most, it.depth), 0),
    );
    const wanted = RULER_HEIGHT + app.model.run.lanes.length * (STATE_HEIGHT + 6 + depth * REGION_HEIGHT);
    this.canvas.style.height = `clamp(110px, ${wanted}px, max(42vh, 260px))`;
  }

  get scale() {
    return scaleOf(this.view.axis, this.canvas.clientWidth);
  }

  get layout() {
    return new LaneLayout(this.model, this.view.look, this.canvas.clientHeight);
  }

  load = coalesced(async () => {
    const { from, to, first, count, arrows, path } = this.view.look;
    const group = Math.ceil(THINNEST_ROW / this.layout.pitch);
    const cells = Math.ceil(Math.min(this.scale.plot / CELL_PIXELS, (MOST_TIMELINE_CELLS * group) / count));
    const [rows, found, legs] = await Promise.all([
      this.app.feed.rows({ from, to, first, count, group, cells }),
      arrows && group === 1 ? this.app.feed.arrows({ from, to, first, count }) : [],
      path ? this.app.feed.path({ from, to }) : [],
    ]);
    [this.rows, this.arrows, this.legs] = [rows, found ?? [], legs];
    const advice = this.app.feed.finest ? "too many messages to draw" : "zoom in to see the messages";
    this.remark.textContent =
      arrows && group > 1 ? "Z shows fewer ranks, and their messages" : found ? "" : advice;
    this.paint();
  });

  loadPick = coalesced(async () => {
    const { at, lane } = this.view.look;
    const instant = { from: at, to: at + 1, first: lane, count: 1 };
    const piece = lane < 0 || at < 0 ? undefined : pieceAt((await this.app.feed.rows(instant)).rows[0], at);
    const arrows = piece && (await this.app.feed.arrows({ ...instant, from: piece[1], to: piece[1] + 1 }));
    fill(
      this.details,
      piece ? pickWords(this.app, piece, arrows ?? []) : el("span", { class: "quiet" }, HINT),
    );
    this.picked = piece;
    this.paint();
  });

  paint() {
    const { pen, height } = freshPen(this.canvas);
    const { model, scale, layout, picked, view } = this;
    const scene = { pen, model, scale, layout, sought: this.search.sought() };
    drawRuler(pen, scale, { y: 10, top: RULER_HEIGHT - 4, bottom: height });
    drawLaneNames(scene, view.look.lane);
    pen.fillStyle = colour("text");
    pen.fillText(`↔ ${shownTime(scale.to - scale.from)}`, 6, 10);
    pen.beginPath();
    pen.rect(GUTTER, RULER_HEIGHT - 1, scale.plot, height);
    pen.clip();
    drawRows(scene, this.rows);
    drawMarkers(scene);
    drawArrows(scene, this.arrows);
    drawPath(scene, this.legs);
    if (picked) {
      const [top, high] = layout.band(view.look.lane);
      [pen.strokeStyle, pen.lineWidth] = [colour("text"), 2];
      pen.strokeRect(scale.x(picked[0]), top, scale.x(picked[1]) - scale.x(picked[0]), high);
    }
    drawMarks(pen, scale, view, { top: 0, bottom: height });
    this.overview.paint();
  }

  /**
   * @param {number} x
   * @param {number} y
   */
  describe(x, y) {
    const { model, layout, scale, rows } = this;
    const [lane, time] = [layout.laneAt(y), scale.time(x)];
    const row = rows.rows[Math.floor((lane - rows.first) / rows.group)];
    if (!row || !model.run.lanes[lane] || x < GUTTER || y < RULER_HEIGHT) return undefined;
    const rank = model.run.lanes[lane].rank;
    const marker = model.run.markers.find((it) => it[1] === rank && Math.abs(scale.x(it[0]) - x) < 5);
    if (marker && y - layout.top(lane) < 8)
      return [el("b", {}, `marker ${marker[2]}, colour ${marker[3]}`), marker[4]];
    if (rows.group === 1 && y < layout.band(lane)[0]) {
      const slices = regionSlices(model, row, Math.floor((y - layout.top(lane)) / layout.regionHeight));
      const slice = slices.find(({ start, end }) => start <= time && time < end);
      const isCut = slice && (slice.start < scale.from || slice.end > scale.to);
      const length = slice && `${isCut ? "at least " : ""}${shownTime(slice.end - slice.start)}`;
      return slice && [el("b", {}, model.nameOf(slice.context)), length];
    }
    const piece = pieceAt(row, time);
    const site = piece?.length === 7 ? model.contexts[piece[2]].site : undefined;
    return piece && [...pieceWords(model, piece), site?.function && `called by ${site.function}`];
  }

  /**
   * @param {number} factor Below 1 it shows fewer.
   * @param {number} around The lane that stays where it is.
   */
  zoomLanes(factor, around) {
    const { first, count } = this.view.look;
    const wanted = clamp(
      factor < 1 ? Math.floor(count * factor) : Math.ceil(count * factor),
      1,
      this.model.run.lanes.length,
    );
    this.view.set({ count: wanted, first: around - ((around - first) * wanted) / count });
  }

  /** @param {number} step */
  moveLane(step) {
    const { first, count, lane } = this.view.look;
    if (lane < 0) return this.view.set({ first: first + step * Math.ceil(count / 8) });
    const next = Math.max(0, lane + step);
    this.view.set({ lane: next, first: clamp(first, next - count + 1, next) });
  }

  /** @param {boolean} backwards */
  pickNeighbour(backwards) {
    const { from, to, first, lane } = this.view.look;
    const at = !this.picked ? (from + to) / 2 : backwards ? Math.max(0, this.picked[0] - 1) : this.picked[1];
    const shift = at < from || at > to ? at - (from + to) / 2 : 0;
    this.view.set({ at, lane: lane < 0 ? first : lane, from: from + shift, to: to + shift });
  }

  listen() {
    const { canvas, view } = this;
    withTip(canvas, (x, y) => this.describe(x, y));
    const begin = (/** @type {PointerEvent} */ { offsetX, offsetY, shiftKey }) => {
      const [{ from, to, first }, scale, { pitch }] = [view.look, this.scale, this.layout];
      if (shiftKey || offsetY < RULER_HEIGHT) return selecting(view, scale, offsetX);
      return (/** @type {number} */ x, /** @type {number} */ y) => {
        const shift = (offsetX - x) * scale.perPixel;
        view.set({ from: from + shift, to: to + shift, first: first + (offsetY - y) / pitch });
      };
    };
    followDrags(canvas, begin, (x, y) => {
      if (y < RULER_HEIGHT) view.set({ start: 0, end: 0 });
      else if (x < GUTTER) this.zoomLanes(0.25, this.layout.laneAt(y));
      else view.set({ at: this.scale.time(x), lane: this.layout.laneAt(y) });
    });
    const turn = (/** @type {WheelEvent} */ event) => {
      const { first, count } = view.look;
      if (event.offsetX >= GUTTER && !event.altKey) return turnWheel(view, this.scale, event);
      if (event.altKey) this.zoomLanes(event.deltaY < 0 ? 0.7 : 1.4, this.layout.laneAt(event.offsetY));
      else if (count === this.model.run.lanes.length) return;
      else view.set({ first: first + Math.sign(event.deltaY) * Math.ceil(count / 8) });
      event.preventDefault();
    };
    canvas.addEventListener("wheel", turn, { passive: false });
    addEventListener("keydown", (event) => {
      const action = isShortcut(event) && this.actionFor(event);
      if (!action) return;
      event.preventDefault();
      action();
    });
  }

  /** @param {KeyboardEvent} event */
  actionFor({ key, shiftKey, target }) {
    const { view, canvas } = this;
    const { from, to, first, count, at, lane, arrows, path } = view.look;
    const [time, row] = [at >= from && at <= to ? at : (from + to) / 2, lane < 0 ? first + count / 2 : lane];
    /** @type {[string, () => unknown][]} */
    const actions = [
      ["w + =", () => view.zoom(0.5, time)],
      ["s -", () => view.zoom(2, time)],
      ["a arrowleft", () => view.pan((from - to) / 5)],
      ["d arrowright", () => view.pan((to - from) / 5)],
      [target === canvas ? "arrowup" : "", () => this.moveLane(-1)],
      [target === canvas ? "arrowdown" : "", () => this.moveLane(1)],
      ["z", () => this.zoomLanes(0.5, row)],
      ["x", () => this.zoomLanes(2, row)],
      ["r", () => view.set({ start: from, end: to })],
      ["f", () => this.fit()],
      ["escape", () => view.set({ start: 0, end: 0, at: -1, lane: -1 })],
      [", .", () => this.pickNeighbour(key === ",")],
      ["/", () => this.search.field.select()],
      ["n", () => this.search.step(shiftKey)],
      ["m", () => view.set({ arrows: Number(!arrows) })],
      ["c", () => view.set({ path: Number(!path) })],
    ];
    return actions.find(([keys]) => keys.split(" ").includes(key.toLowerCase()))?.[1];
  }

  fit() {
    const { selection, usual, look } = this.view;
    const isFitted = selection?.from === look.from && selection.to === look.to;
    this.view.set(selection && !isFitted ? selection : { ...this.model.whole, first: 0, count: usual.count });
  }
}

/** @param {App} app */
export function timelineCard(app) {
  const { view } = app;
  const timeline = new Timeline(app);
  const toggle = (/** @type {string} */ label, /** @type {"arrows" | "path"} */ key) => {
    const made = button(label, () => view.set({ [key]: Number(!view.look[key]) }));
    const mark = () => (made.ariaPressed = String(Boolean(view.look[key])));
    view.watch([key], mark);
    mark();
    return made;
  };
  const zoom = (/** @type {number} */ factor) => () => view.zoom(factor, (view.look.from + view.look.to) / 2);
  const hasPauses = app.model.run.report.ranks.some((it) => it.paused_seconds > 0);
  const states = STATES.concat(hasPauses ? ["paused"] : []);
  const tools = [
    timeline.remark,
    legend(states.map((state) => [`var(--${state})`, STATE_WORDS[state]])),
    toggle("Messages", "arrows"),
    toggle("Critical path", "path"),
    button("+", zoom(0.5), { class: "icon", "aria-label": "Zoom in" }),
    button("−", zoom(2), { class: "icon", "aria-label": "Zoom out" }),
    button("Fit", () => timeline.fit()),
    ...timeline.search.elements,
  ];
  let frame = 0;
  const repaint = () => {
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(() => timeline.paint());
  };
  timeline.listen();
  view.watch(["from", "to", "first", "count", "arrows", "path"], timeline.load);
  view.watch(["at", "lane"], timeline.loadPick);
  view.watch(["from", "to", "first", "count", "start", "end", "search"], repaint);
  addEventListener("themechange", repaint);
  addEventListener("resize", timeline.load);
  const start = () => [timeline.load, timeline.loadPick, timeline.overview.load].forEach((load) => load());
  return {
    element: card("Timeline", tools, timeline.overview.canvas, timeline.canvas, timeline.details),
    start,
  };
}
