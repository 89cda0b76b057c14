// The time axis that the timeline and every strip share: its scale, its ruler and its gestures.

import { colour, roundStep } from "../common/canvas.js";
import { clamp, shownInstant } from "../common/format.js";

/** @typedef {import("./view.js").View} View */

/** The room for labels on the left, and the margin on the right. */
export const GUTTER = 92;
const MARGIN = 12;
export const RULER_HEIGHT = 22;
/** A pointer that moves less has clicked. */
const DRAG_PIXELS = 4;

/**
 * @param {import("./model.js").Span} span
 * @param {number} width That of the whole canvas.
 */
export function scaleOf({ from, to }, width) {
  const plot = Math.max(width - GUTTER - MARGIN, 1);
  const perPixel = (to - from) / plot;
  return {
    ...{ from, to, plot, perPixel, right: GUTTER + plot },
    /** Far beyond the canvas, drawing loses its precision. */
    x: (/** @type {number} */ time) => clamp(GUTTER + (time - from) / perPixel, -1e6, 1e6),
    time: (/** @type {number} */ x) => from + (x - GUTTER) * perPixel,
  };
}
/** @typedef {ReturnType<typeof scaleOf>} Scale */

/**
 * Draws the ruler's labels at `y`, and its lines from `top` to `bottom`.
 * @param {CanvasRenderingContext2D} pen
 * @param {Scale} scale
 * @param {{ y: number, top: number, bottom: number }} place
 */
export function drawRuler(pen, scale, { y, top, bottom }) {
  const step = Math.max(1, roundStep(scale.perPixel * 100));
  pen.textAlign = "center";
  for (let time = Math.ceil(scale.from / step) * step; time <= scale.to; time += step) {
    const [x, text] = [Math.round(scale.x(time)), time ? shownInstant(time, step) : "0"];
    pen.fillStyle = colour("rule");
    pen.fillRect(x, top, 1, bottom - top);
    pen.fillStyle = colour("quiet");
    pen.fillText(text, Math.min(x, scale.right + MARGIN - 2 - pen.measureText(text).width / 2), y);
  }
  pen.textAlign = "left";
}

/**
 * Veils what lies outside a span, and marks its edges.
 * @param {CanvasRenderingContext2D} pen
 * @param {Scale} scale
 * @param {import("./model.js").Span} span
 * @param {{ top: number, bottom: number }} place
 */
export function drawVeil(pen, scale, { from, to }, { top, bottom }) {
  const [left, right] = [from, to].map((time) => clamp(scale.x(time), GUTTER, scale.right));
  pen.fillStyle = colour("veil");
  pen.fillRect(GUTTER, top, left - GUTTER, bottom - top);
  pen.fillRect(right, top, scale.right - right, bottom - top);
  pen.fillStyle = colour("accent");
  for (const time of [from, to].filter((it) => it >= scale.from && it <= scale.to)) {
    pen.fillRect(scale.x(time) - 1, top, 2, bottom - top);
  }
}

/**
 * Draws the selected range, and the moment that has been picked.
 * @param {CanvasRenderingContext2D} pen
 * @param {Scale} scale
 * @param {View} view
 * @param {{ top: number, bottom: number }} place
 */
export function drawMarks(pen, scale, { selection, look }, place) {
  if (selection) drawVeil(pen, scale, selection, place);
  if (look.at >= scale.from && look.at <= scale.to) {
    pen.fillStyle = colour("text");
    pen.fillRect(scale.x(look.at) - 0.5, place.top, 1, place.bottom - place.top);
  }
}

/**
 * Follows drags on a canvas. A press that does not move is a click.
 * @param {HTMLCanvasElement} canvas
 * @param {(press: PointerEvent) => (x: number, y: number) => void} begin Gives what each move does.
 * @param {(x: number, y: number) => void} click
 */
export function followDrags(canvas, begin, click) {
  canvas.addEventListener("pointerdown", (press) => {
    if (press.button !== 0) return;
    const [move, ending] = [begin(press), new AbortController()];
    let hasMoved = false;
    const follow = (/** @type {PointerEvent} */ { offsetX, offsetY, clientX, clientY }) => {
      hasMoved ||= Math.hypot(clientX - press.clientX, clientY - press.clientY) >= DRAG_PIXELS;
      if (hasMoved) move(offsetX, offsetY);
    };
    const release = () => hasMoved || click(press.offsetX, press.offsetY);
    canvas.setPointerCapture(press.pointerId);
    canvas.addEventListener("pointermove", follow, ending);
    canvas.addEventListener("pointerup", release, ending);
    canvas.addEventListener("lostpointercapture", () => ending.abort(), ending);
  });
}

/**
 * What a drag from `x` does if it selects a range.
 * @param {View} view
 * @param {Scale} scale
 * @param {number} x
 */
export function selecting(view, scale, x) {
  return (/** @type {number} */ other) => {
    const [start, end] = [Math.min(x, other), Math.max(x, other)].map((it) =>
      scale.time(clamp(it, GUTTER, scale.right)),
    );
    view.set({ start, end });
  };
}

/**
 * Zooms about the pointer, or pans for a wheel that turns sideways.
 * @param {View} view
 * @param {Scale} scale
 * @param {WheelEvent} event
 */
export function turnWheel(view, scale, event) {
  event.preventDefault();
  const pixels = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 32;
  const [across, along] = [event.deltaX * pixels, event.deltaY * pixels];
  if (event.shiftKey || Math.abs(across) > Math.abs(along)) view.pan((across || along) * scale.perPixel);
  else view.zoom(Math.exp(clamp(along, -300, 300) / 300), scale.time(event.offsetX));
}
