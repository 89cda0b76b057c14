// Paints the lanes' states pixel by pixel, since a canvas takes too long over tens of thousands of boxes.

import { colour } from "../common/canvas.js";
import { isSegment } from "./model.js";

/** From the top of a summary to its bottom. */
const LAYERS = ["paused", "busy", "overhead", "idle"];
const [OVERHEAD_LAYER, IDLE_LAYER] = [2, 3];
export const UNSOUGHT_ALPHA = 0.15;

class Bitmap {
  canvas = document.createElement("canvas");
  image = new ImageData(1, 1);
  pixels = new Uint32Array();
  /** Red, green and blue for each layer. @type {number[][]} */
  tones = [];
  /** One pixel, as bytes and as a word of this machine's. */
  bytes = new Uint8ClampedArray(4);
  word = new Uint32Array(this.bytes.buffer);

  /** @param {HTMLCanvasElement} model */
  clearLike({ width, height }) {
    if (this.image.width !== width || this.image.height !== height) {
      Object.assign(this.canvas, { width, height });
      this.image = new ImageData(Math.max(width, 1), Math.max(height, 1));
      this.pixels = new Uint32Array(this.image.data.buffer);
    }
    this.pixels.fill(0);
    this.tones = LAYERS.map((name) => [1, 3, 5].map((at) => parseInt(colour(name).slice(at, at + 2), 16)));
  }

  /**
   * Fills a box with the layers, one above the other. A row of pixels that has several gets their mix.
   * @param {number} left
   * @param {number} right
   * @param {number[]} band Its top and its bottom.
   * @param {Float64Array} shares
   * @param {number} alpha
   */
  stack(left, right, [top, bottom], shares, alpha) {
    const { bytes, tones, image } = this;
    const [from, to] = [Math.max(left, 0), Math.min(right, image.width)];
    for (let y = Math.max(top, 0); from < to && y < Math.min(bottom, image.height); y++) {
      let [red, green, blue, covered, edge] = [0, 0, 0, 0, top];
      for (let layer = 0; layer < shares.length; layer++) {
        const next = edge + shares[layer] * (bottom - top);
        const part = Math.min(next, y + 1) - Math.max(edge, y);
        edge = next;
        if (part <= 0) continue;
        red += part * tones[layer][0];
        green += part * tones[layer][1];
        blue += part * tones[layer][2];
        covered += part;
      }
      bytes[0] = red / covered;
      bytes[1] = green / covered;
      bytes[2] = blue / covered;
      bytes[3] = 255 * covered * alpha;
      this.pixels.fill(this.word[0], y * image.width + from, y * image.width + to);
    }
  }
}

const bitmap = new Bitmap();

/**
 * A summary shows its states one above the other, each as high as its share.
 * @param {import("./lanes.js").Scene} scene
 * @param {import("./feeds.js").Rows} rows
 */
export function drawStates({ pen, model, scale, layout, sought }, { first, group, rows }) {
  const [shares, ratio] = [new Float64Array(LAYERS.length), devicePixelRatio];
  const layerOf = model.contexts.map(({ state }) => LAYERS.indexOf(state));
  const only = LAYERS.map((_, layer) => shares.map((_, at) => Number(at === layer)));
  const column = (/** @type {number} */ time) => Math.round(scale.x(time) * ratio);
  bitmap.clearLike(pen.canvas);
  for (const [position, row] of rows.entries()) {
    const lane = first + position * group;
    const count = Math.min(group, layout.first + layout.count - lane);
    const [top, height] = layout.band(lane, count);
    const band = [top, top + height].map((y) => Math.round(y * ratio));
    // A call that is thinner than a pixel gets one, which what follows leaves alone.
    let taken = -Infinity;
    for (const piece of count > 0 ? row : []) {
      const [left, right] = [Math.max(column(piece[0]), taken), column(piece[1])];
      const whole = (piece[1] - piece[0]) * count;
      let alpha = sought ? UNSOUGHT_ALPHA : 1;
      shares.fill(0);
      for (let at = 2; at + 3 < piece.length; at += 4) {
        shares[layerOf[piece[at]]] += (piece[at + 1] - piece[at + 2]) / whole;
        shares[IDLE_LAYER] += piece[at + 2] / whole;
        if (sought?.has(piece[at])) alpha = 1;
      }
      if (!isSegment(piece)) {
        bitmap.stack(left, right, band, shares, alpha);
        continue;
      }
      const [woke, layer] = [Math.max(column(piece[0] + piece[4]), left), layerOf[piece[2]]];
      taken = Math.max(right, layer === OVERHEAD_LAYER ? column(piece[0]) + 1 : right);
      bitmap.stack(left, woke, band, only[IDLE_LAYER], alpha);
      bitmap.stack(woke, taken, band, only[layer], alpha);
    }
  }
  bitmap.canvas.getContext("2d")?.putImageData(bitmap.image, 0, 0);
  pen.drawImage(bitmap.canvas, 0, 0, bitmap.image.width / ratio, bitmap.image.height / ratio);
}
