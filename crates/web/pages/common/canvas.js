// Drawing: sharp canvases, the theme's colours, round numbers for axes, and the tip that follows the pointer.

import { el, fill } from "./dom.js";

/** How many colours there are for things that have no meaning of their own. */
const SERIES_COUNT = 8;

/** @type {Map<string, string>} */
const knownColours = new Map();
addEventListener("themechange", () => knownColours.clear());

/** @param {string} name That of a custom property, without its dashes. */
export function colour(name) {
  const known =
    knownColours.get(name) ?? getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();
  knownColours.set(name, known);
  return known;
}

/** @param {number} index */
export function seriesName(index) {
  return `series-${index % SERIES_COUNT}`;
}

/**
 * Clears a canvas, and has it count in the pixels of CSS.
 * @param {HTMLCanvasElement} canvas
 */
export function freshPen(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  const [wide, high] = [width, height].map((it) => Math.round(it * devicePixelRatio));
  if (canvas.width !== wide || canvas.height !== high) [canvas.width, canvas.height] = [wide, high];
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.reset();
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = `11px ${colour("sans")}`;
  pen.textBaseline = "middle";
  return { pen, width, height };
}

/**
 * The least of 1, 2 and 5 times a power of ten that is at least `rough`.
 * @param {number} rough
 */
export function roundStep(rough) {
  const power = 10 ** Math.floor(Math.log10(rough));
  return power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
}

/**
 * As much of a text as fits.
 * @param {CanvasRenderingContext2D} pen
 * @param {string} text
 * @param {number} width
 */
export function fitted(pen, text, width) {
  const whole = pen.measureText(text).width;
  if (whole <= width) return text;
  const length = Math.floor((text.length * width) / whole) - 2;
  return length < 3 ? "" : `${text.slice(0, length)}…`;
}

const tip = el("div", { class: "tip", role: "tooltip", hidden: true });

/**
 * Shows a tip while the pointer is over an element.
 * @param {HTMLElement} element
 * @param {(x: number, y: number) => import("./dom.js").Child[] | undefined} describe Gives its lines.
 */
export function withTip(element, describe) {
  element.addEventListener("pointerleave", () => (tip.hidden = true));
  element.addEventListener("pointermove", ({ clientX, clientY, buttons }) => {
    const box = element.getBoundingClientRect();
    const lines = buttons ? undefined : describe(clientX - box.left, clientY - box.top);
    tip.hidden = !lines;
    if (!lines) return;
    document.body.append(
      fill(
        tip,
        lines.map((line) => line && el("div", {}, line)),
      ),
    );
    const left = clientX + 14 + tip.offsetWidth > innerWidth ? -14 - tip.offsetWidth : 14;
    const top = clientY + 14 + tip.offsetHeight > innerHeight ? -14 - tip.offsetHeight : 14;
    tip.style.translate = `${Math.max(0, clientX + left)}px ${Math.max(0, clientY + top)}px`;
  });
}
