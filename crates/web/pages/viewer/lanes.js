// Paints the timeline's lanes, and the arrows and the path that cross them.

import { colour, fitted } from "../common/canvas.js";
import { GUTTER, RULER_HEIGHT } from "./axis.js";
import { isSegment } from "./model.js";
import { UNSOUGHT_ALPHA, drawStates } from "./states.js";

/** @typedef {import("./model.js").Piece} Piece */
/** @typedef {{ start: number, end: number, context: number, share: number }} RegionSlice */
/**
 * @typedef {object} Scene
 * @property {CanvasRenderingContext2D} pen
 * @property {import("./model.js").Model} model
 * @property {import("./axis.js").Scale} scale
 * @property {LaneLayout} layout
 * @property {Set<number> | undefined} sought The contexts that the search has found.
 */

export const STATE_HEIGHT = 22;
export const REGION_HEIGHT = 15;
export const MOST_REGION_ROWS = 4;
/** More arrows are plain lines. */
const MOST_HEADS = 500;
const LABEL_PIXELS = 34;

/** Where the lanes lie. */
export class LaneLayout {
  /**
   * @param {import("./model.js").Model} model
   * @param {{ first: number, count: number }} lanes
   * @param {number} height That of the whole canvas.
   */
  constructor(model, { first, count }, height) {
    this.first = first;
    this.count = count;
    this.pitch = (height - RULER_HEIGHT) / count;
    const depth = model.run.lanes
      .slice(first, first + count)
      .reduce((most, it) => Math.max(most, it.depth), 0);
    this.gap = this.pitch >= 16 ? Math.min(6, this.pitch / 6) : Number(this.pitch >= 5);
    const room = this.pitch - this.gap;
    this.regionRows = Math.max(
      0,
      Math.min(depth, Math.floor((room - 10) / (room > 100 ? REGION_HEIGHT : 6))),
    );
    this.regionHeight = Math.min(REGION_HEIGHT, room / (this.regionRows + 1.4));
  }

  /** @param {number} lane */
  top(lane) {
    return RULER_HEIGHT + (lane - this.first) * this.pitch;
  }

  /** The top and the height of the band that shows the state of so many lanes. */
  band(lane = 0, group = 1) {
    const regions = group > 1 ? 0 : this.regionRows * this.regionHeight;
    return [this.top(lane) + regions, group * this.pitch - this.gap - regions];
  }

  /** @param {number} lane */
  middle(lane) {
    const [top, height] = this.band(lane);
    return top + height / 2;
  }

  /** @param {number} y */
  laneAt(y) {
    return this.first + Math.floor((y - RULER_HEIGHT) / this.pitch);
  }
}

/**
 * The regions of one depth in a row. Where a summary mixes several, it goes to the longest.
 * @param {import("./model.js").Model} model
 * @param {Piece[]} row
 * @param {number} depth
 */
export function regionSlices(model, row, depth) {
  /** @type {RegionSlice[]} */
  const slices = [];
  const regionOf = model.contexts.map(({ regions }) => regions[depth] ?? 0);
  const times = new Float64Array(regionOf.length);
  for (const piece of row) {
    const [start, end] = [piece[0], piece[1]];
    let [context, all] = [0, 0];
    for (let at = 2; at + 3 < piece.length; at += 4) {
      const region = regionOf[piece[at]];
      if (!region) continue;
      times[region] += piece[at + 1];
      all += piece[at + 1];
      if (times[region] >= times[context]) context = region;
    }
    for (let at = 2; at + 3 < piece.length; at += 4) times[regionOf[piece[at]]] = 0;
    if (!context) continue;
    const isFresh = isSegment(piece) && piece[2] === context && piece[5] > 0;
    const [share, last] = [start < end ? all / (end - start) : 1, slices.at(-1)];
    const goesOn = last?.context === context && last.end === start && Math.abs(last.share - share) < 0.2;
    if (goesOn && !isFresh) last.end = end;
    else slices.push({ start, end, context, share });
  }
  return slices;
}

/**
 * @param {Scene} scene
 * @param {string} text
 * @param {string} ink
 * @param {number[]} box Its left, its right and its middle.
 */
function drawLabel({ pen, scale }, text, ink, [left, right, y]) {
  const [from, to] = [Math.max(left, GUTTER), Math.min(right, scale.right)];
  if (to - from < LABEL_PIXELS) return;
  pen.fillStyle = ink;
  pen.fillText(fitted(pen, text, to - from - 8), from + 4, y + 0.5);
}

/**
 * @param {Scene} scene
 * @param {Piece[]} row
 * @param {number} lane
 */
function drawRegions(scene, row, lane) {
  const { pen, model, scale, layout, sought } = scene;
  for (let depth = 0; depth < layout.regionRows; depth++) {
    const [top, height] = [layout.top(lane) + depth * layout.regionHeight, layout.regionHeight - 1];
    for (const { start, end, context, share } of regionSlices(model, row, depth)) {
      const [left, right] = [scale.x(start), scale.x(end)];
      pen.globalAlpha = sought && !sought.has(context) ? UNSOUGHT_ALPHA : 0.35 + 0.65 * share;
      pen.fillStyle = colour(model.contexts[context].colour);
      pen.fillRect(left, top, Math.max(right - left - Number(right - left > 5), 0.5), height);
      if (height >= 11)
        drawLabel(scene, model.nameOf(context), colour("on-series"), [left, right, top + height / 2]);
    }
  }
}

/**
 * @param {Scene} scene
 * @param {Piece[]} row
 * @param {number} lane
 */
function drawCallNames(scene, row, lane) {
  const { pen, model, scale, layout, sought } = scene;
  for (const [start, end, context, , wait] of row.filter(isSegment)) {
    const { site } = model.contexts[context];
    if (!site?.is_call || end - start < LABEL_PIXELS * scale.perPixel) continue;
    const [left, woke, right] = [start, start + wait, end].map(scale.x);
    const isOnWait = woke - Math.max(left, GUTTER) > Math.min(right, scale.right) - woke;
    const [ink, box] = isOnWait ? ["#fff", [left, woke]] : [colour("on-series"), [woke, right]];
    pen.globalAlpha = sought && !sought.has(context) ? UNSOUGHT_ALPHA : 1;
    drawLabel(scene, site.name, ink, [...box, layout.middle(lane)]);
  }
}

/**
 * @param {Scene} scene
 * @param {import("./feeds.js").Rows} rows
 */
export function drawRows(scene, { first, group, rows }) {
  const { pen, layout } = scene;
  drawStates(scene, { first, group, rows });
  for (const [at, row] of group === 1 ? rows.entries() : []) {
    drawRegions(scene, row, first + at);
    if (layout.band()[1] >= 11) drawCallNames(scene, row, first + at);
  }
  pen.globalAlpha = 1;
}

/**
 * @param {Scene} scene
 * @param {import("./feeds.js").Arrow[]} arrows
 */
export function drawArrows({ pen, scale, layout }, arrows) {
  pen.strokeStyle = pen.fillStyle = colour("text");
  pen.globalAlpha = Math.min(0.85, 6 / Math.sqrt(arrows.length), 130 / arrows.length);
  pen.lineWidth = 1;
  for (const [sent, received, sender, lane] of arrows) {
    const [fromX, fromY] = [scale.x(sent), layout.middle(sender)];
    const [toX, toY] = [scale.x(received), layout.middle(lane)];
    const angle = Math.atan2(toY - fromY, toX - fromX);
    pen.beginPath();
    pen.moveTo(fromX, fromY);
    pen.lineTo(toX, toY);
    pen.stroke();
    if (arrows.length > MOST_HEADS) continue;
    pen.beginPath();
    pen.moveTo(toX, toY);
    for (const side of [-0.4, 0.4])
      pen.lineTo(toX - 6 * Math.cos(angle + side), toY - 6 * Math.sin(angle + side));
    pen.fill();
  }
  pen.globalAlpha = 1;
}

/**
 * @param {Scene} scene
 * @param {import("./feeds.js").Leg[]} legs
 */
export function drawPath({ pen, scale, layout }, legs) {
  pen.beginPath();
  for (const [from, to, lane] of legs) {
    pen.lineTo(scale.x(from), layout.middle(lane));
    pen.lineTo(scale.x(to), layout.middle(lane));
  }
  pen.lineJoin = "round";
  const width = legs.length > scale.plot / 4 ? 1 : 2.5;
  for (const [name, more] of /** @type {const} */ ([
    ["card", width],
    ["text", 0],
  ])) {
    [pen.strokeStyle, pen.lineWidth] = [colour(name), width + more];
    pen.stroke();
  }
}

/**
 * @param {Scene} scene
 * @param {number} picked The lane to stress.
 */
export function drawLaneNames({ pen, model, layout }, picked) {
  const stride = 2 ** Math.max(0, Math.ceil(Math.log2(13 / layout.pitch)));
  for (
    let lane = Math.ceil(layout.first / stride) * stride;
    lane < layout.first + layout.count;
    lane += stride
  ) {
    pen.fillStyle = colour(lane === picked ? "accent" : "quiet");
    const y = Math.max(layout.top(lane) + (layout.pitch - layout.gap) / 2, RULER_HEIGHT + 5);
    pen.fillText(fitted(pen, model.laneName(lane), GUTTER - 16), 12, y);
  }
}

/** @param {Scene} scene */
export function drawMarkers({ pen, model, scale, layout }) {
  pen.fillStyle = colour("text");
  for (const [time, rank] of model.run.markers.filter(([time]) => time >= scale.from && time <= scale.to)) {
    const [x, y] = [scale.x(time), layout.top(model.firstLanes.get(rank) ?? -1)];
    pen.fill(new Path2D(`M${x - 4} ${y}h8l-4 7z`));
  }
}
