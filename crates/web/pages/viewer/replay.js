// The replay: each rank's state at one moment, and the messages that are on their way.

import { showTrouble } from "../common/api.js";
import { colour, freshPen, withTip } from "../common/canvas.js";
import { button, card, el, emptyState, fill, legend, swatch, table } from "../common/dom.js";
import { clamp, counted, shownInstant, shownSize } from "../common/format.js";
import { STATES, STATE_WORDS, isSegment, placeOf, sumsWithin } from "./model.js";
import { pieceAt } from "./picking.js";
import { needsTrace } from "./strips.js";

/** @typedef {{ state: import("./model.js").State | undefined, words: string, place: string, times: number[] }} Pose */

/** More stand in a grid. */
const MOST_IN_RING = 48;
const MOST_LISTED = 100;
const SLIDER_STEPS = 10_000;
const PLAYING_SECONDS = [3, 10, 30, 120];

/**
 * What a lane is doing, and the times at which that began and will end.
 * @param {import("./model.js").Model} model
 * @param {import("./model.js").Piece[]} row
 * @param {number} time
 * @returns {Pose}
 */
function poseOf(model, row, time) {
  const piece = pieceAt(row, time);
  if (!piece) return { state: undefined, words: "not running", place: "", times: [] };
  const [start, end, context, , wait, , cause] = piece;
  if (!isSegment(piece)) {
    const times = model.statesOf(sumsWithin([[piece]], { from: start, to: end }));
    const [state] = STATES.toSorted((one, other) => times[other] - times[one]);
    return { state, words: `mostly ${STATE_WORDS[state]}`, place: "", times: [start, end] };
  }
  const { site, regions, state } = model.contexts[context];
  const [times, region] = [[start, start + wait, end], regions.map((it) => model.nameOf(it)).join(" › ")];
  if (!site?.is_call) return { state, words: STATE_WORDS[state], place: region, times };
  const waiting = `${site.name}, waiting${cause < 0 ? "" : ` for rank ${model.rankName(cause)}`}`;
  const isWaiting = time < start + wait;
  return {
    state: isWaiting ? "idle" : state,
    words: isWaiting ? waiting : site.name,
    place: placeOf(site),
    times,
  };
}

/**
 * Where each of so many lanes stands, and how large it is.
 * @param {number} count
 * @param {HTMLCanvasElement} canvas
 */
function stageOf(count, { clientWidth: width, clientHeight: height }) {
  if (count <= MOST_IN_RING) {
    const [wide, high] = [Math.min(width / 2 - 30, height * 0.8), height / 2 - 30];
    const spot = (/** @type {number} */ lane) => {
      const angle = (2 * Math.PI * lane) / count - (count > 2 ? Math.PI / 2 : Math.PI);
      return [width / 2 + wide * Math.cos(angle), height / 2 + high * Math.sin(angle)];
    };
    return { spot, radius: Math.min(20, (2.6 * high) / count) };
  }
  const columns = Math.ceil(Math.sqrt((count * width) / height));
  const pitch = Math.min((width - 24) / columns, (height - 12) / Math.ceil(count / columns));
  const spot = (/** @type {number} */ lane) => [
    12 + ((lane % columns) + 0.5) * pitch,
    (Math.floor(lane / columns) + 0.5) * pitch,
  ];
  return { spot, radius: 0.42 * pitch };
}

class Replay {
  canvas = el("canvas", {
    class: "stage",
    role: "img",
    "aria-label": "The ranks, and the messages between them",
  });
  slider = el("input", { type: "range", max: SLIDER_STEPS, "aria-label": "Moment" });
  clock = el("output", { "aria-live": "off" });
  player = button("Play", () => this.setPlaying(!this.frame));
  pace = el(
    "select",
    { "aria-label": "Speed" },
    PLAYING_SECONDS.map((it) => el("option", { value: it, selected: it === 10 }, `in ${it} s`)),
  );
  ranks = el("div", { class: "scroll" });
  flights = el("div", { class: "scroll" });
  /** @type {Pose[]} */
  poses = [];
  /** @type {import("./feeds.js").Arrow[]} */
  arrows = [];
  frame = 0;

  /** @param {import("./view.js").App} app */
  constructor(app) {
    this.app = app;
    this.slider.addEventListener("input", () => {
      const { from, to } = this.span;
      app.view.set({ at: from + ((to - from) * this.slider.valueAsNumber) / SLIDER_STEPS });
    });
    app.view.watch(["tab"], () => this.setPlaying(false));
    withTip(this.canvas, (x, y) => {
      const { spot, radius } = stageOf(this.poses.length, this.canvas);
      const lane = this.poses.findIndex((_, it) => Math.hypot(spot(it)[0] - x, spot(it)[1] - y) <= radius);
      return lane < 0
        ? undefined
        : [el("b", {}, app.model.laneName(lane)), this.poses[lane].words, this.poses[lane].place];
    });
  }

  /** It plays the selected range, or else what the timeline shows. */
  get span() {
    return this.app.view.selection ?? this.app.view.axis;
  }

  get time() {
    return clamp(this.app.view.look.at, this.span.from, this.span.to);
  }

  /** @param {boolean} plays */
  setPlaying(plays) {
    cancelAnimationFrame(this.frame);
    let [last, time] = [performance.now(), this.time < this.span.to ? this.time : this.span.from];
    const advance = (/** @type {number} */ now) => {
      const { from, to } = this.span;
      time += (Math.max(0, now - last) / 1000 / Number(this.pace.value)) * (to - from);
      last = now;
      this.app.view.set({ at: Math.min(time, to) });
      if (time < to) this.frame = requestAnimationFrame(advance);
      else this.setPlaying(false);
    };
    this.frame = plays ? requestAnimationFrame(advance) : 0;
    this.player.textContent = plays ? "Pause" : "Play";
  }

  /** Goes to the nearest moment at which any rank's state changes. @param {boolean} backwards */
  async step(backwards) {
    this.setPlaying(false);
    const [{ model, feed, view }, { time, span }] = [this.app, this];
    const probe = backwards ? Math.max(0, time - 1) : time;
    const { rows } = await feed.rows({ from: probe, to: probe + 1 });
    const changes = rows.flatMap((row) => poseOf(model, row, probe).times);
    // A lane that has yet to start, or has ended, shows only by its first or last call.
    const everything = model.contexts.map(({ id }) => id);
    const entry = await feed.find(everything, time, backwards ? 0 : rows.length, backwards);
    const ahead = [...changes, ...(entry?.slice(0, 2) ?? [])].filter((it) =>
      backwards ? it < time : it > time,
    );
    view.set({
      at: ahead.reduce(
        (one, other) => (backwards ? Math.max : Math.min)(one, other),
        backwards ? span.from : span.to,
      ),
    });
  }

  async update() {
    const [{ model, feed }, { time, span }] = [this.app, this];
    const instant = { from: time, to: time + 1 };
    const [{ rows }, arrows] = await Promise.all([feed.rows(instant), feed.arrows(instant)]);
    this.poses = rows.map((row) => poseOf(model, row, time));
    this.arrows = (arrows ?? []).filter(([, received]) => received > time);
    this.slider.valueAsNumber = (SLIDER_STEPS * (time - span.from)) / (span.to - span.from);
    this.clock.value = shownInstant(time, (span.to - span.from) / (this.frame ? 1e3 : 1e6));
    this.paint(time);

    const first = clamp(this.app.view.look.first, 0, Math.max(0, rows.length - MOST_LISTED));
    const poses = this.poses.slice(first, first + MOST_LISTED).map(({ state, words, place }, at) => {
      return [model.laneName(first + at), [swatch(`var(--${state ?? "raised"})`), words], place];
    });
    fill(this.ranks, table(["rank", "state", "where"], poses));
    const flights = this.arrows.slice(0, MOST_LISTED).map(([, , sender, lane, bytes, tag]) => {
      return [
        `${model.rankName(model.run.lanes[sender].rank)} → ${model.rankName(model.run.lanes[lane].rank)}`,
        tag,
        shownSize(bytes),
      ];
    });
    const none = emptyState(arrows ? "None at this moment." : "There are too many to show.");
    const total =
      this.arrows.length > MOST_LISTED &&
      el("p", { class: "note" }, `There are ${counted(this.arrows.length, "message")} in all.`);
    fill(this.flights, flights.length ? [table(["ranks", ">tag", ">size"], flights), total] : none);
  }

  /** @param {number} time */
  paint(time) {
    const [{ pen }, { model }] = [freshPen(this.canvas), this.app];
    const { spot, radius } = stageOf(this.poses.length, this.canvas);
    const disc = (/** @type {number[]} */ [x, y], /** @type {number} */ size, /** @type {string} */ tone) => {
      pen.beginPath();
      pen.arc(x, y, size, 0, 2 * Math.PI);
      pen.fillStyle = colour(tone);
      pen.fill();
    };
    pen.strokeStyle = colour("quiet");
    const dots = this.arrows.map(([sent, received, sender, lane]) => {
      const [from, to] = [spot(sender), spot(lane)];
      pen.stroke(new Path2D(`M${from.join(" ")}L${to.join(" ")}`));
      const clear = Math.min(0.5, (radius + 6) / Math.hypot(to[0] - from[0], to[1] - from[1]));
      const share = clear + ((1 - 2 * clear) * (time - sent)) / (received - sent);
      return from.map((start, axis) => start + (to[axis] - start) * share);
    });
    pen.textAlign = "center";
    for (const [lane, { state }] of this.poses.entries()) {
      disc(spot(lane), radius, state ?? "raised");
      pen.fillStyle = state === "idle" ? "#fff" : colour(state ? "on-series" : "quiet");
      if (radius >= 9)
        pen.fillText(model.rankName(model.run.lanes[lane].rank), spot(lane)[0], spot(lane)[1] + 0.5);
    }
    dots.forEach((dot) => disc(dot, Math.min(5, radius / 2), "text"));
  }
}

/**
 * @param {import("./view.js").App} app
 * @returns {import("./view.js").Panel}
 */
export function replayPanel(app) {
  const panel = {
    id: "replay",
    title: "Replay",
    keys: /** @type {import("./view.js").Panel["keys"]} */ (["at", "from", "to", "start", "end"]),
  };
  if (!app.model.hasEvents)
    return {
      ...panel,
      element: card("Replay", null, emptyState(...needsTrace(app.model))),
      update: async () => {},
    };
  const replay = new Replay(app);
  let steps = Promise.resolve();
  const step = (/** @type {boolean} */ backwards) => () =>
    (steps = steps.then(() => replay.step(backwards)).catch(showTrouble));
  const controls = el(
    "div",
    { class: "controls" },
    replay.player,
    button("Step back", step(true)),
    button("Step", step(false)),
    replay.pace,
    replay.slider,
    replay.clock,
  );
  const key = legend([
    ...STATES.map((state) => /** @type {[string, string]} */ ([`var(--${state})`, STATE_WORDS[state]])),
    ["var(--text)", "message"],
  ]);
  const lists = el(
    "div",
    { class: "stack lists" },
    card("Ranks", null, replay.ranks),
    card("Messages on their way", null, replay.flights),
  );
  return {
    ...panel,
    element: el("div", { class: "sided wide" }, card("Replay", key, controls, replay.canvas), lists),
    update: () => replay.update(),
  };
}
