// Says in words what lies at a point of the timeline.

import { button, el, swatch } from "../common/dom.js";
import { counted, shownInstant, shownShare, shownSize, shownTime } from "../common/format.js";
import { STATE_WORDS, isSegment, placeOf, sumsWithin } from "./model.js";

/** @typedef {import("./model.js").Model} Model */
/** @typedef {import("./model.js").Piece} Piece */
/** @typedef {import("../common/dom.js").Child} Child */

const MOST_NAMED = 4;

/**
 * The piece at a time. Of several there, it is the last that takes any.
 * @param {Piece[]} row
 * @param {number} time
 */
export function pieceAt(row, time) {
  return row.findLast(([start, end]) => start <= time && time < end);
}

/**
 * @param {Model} model
 * @param {import("./feeds.js").Arrow} arrow
 */
export function arrowWords(model, [sent, received, sender, lane, bytes, tag]) {
  const ends = `${model.laneName(sender)} → ${model.laneName(lane)}`;
  return `${ends}: ${shownSize(bytes)}, tag ${tag}, ${shownTime(received - sent)}`;
}

/**
 * @param {Model} model
 * @param {Piece} piece
 * @returns {Child[]}
 */
export function pieceWords(model, piece) {
  const [start, end, context, , wait, , cause] = piece;
  if (!isSegment(piece)) {
    const sums = [...sumsWithin([[piece]], { from: start, to: end })].sort(
      (one, other) => other[1].ns - one[1].ns,
    );
    const whole = sums.reduce((sum, [, { ns }]) => sum + ns, 0);
    const shares = sums.slice(0, MOST_NAMED).map(([id, { ns, count }]) => {
      const { site, state } = model.contexts[id];
      const calls = site?.is_call ? ` (${counted(count, "call")})` : "";
      return el(
        "span",
        {},
        swatch(`var(--${state})`),
        `${shownShare(ns / whole)} ${model.nameOf(id)}${calls}`,
      );
    });
    return [el("b", {}, `${shownTime(end - start)}, summed up`), ...shares];
  }
  const { site, regions, state } = model.contexts[context];
  return [
    el("b", {}, `${site?.is_call ? site.name : STATE_WORDS[state]} · ${shownTime(end - start)}`),
    wait > 0 && `waited ${shownTime(wait)}${cause < 0 ? "" : ` for rank ${model.rankName(cause)}`}`,
    regions.length > 0 && `in ${regions.map((region) => model.nameOf(region)).join(" › ")}`,
    `from ${shownInstant(start, Math.max((end - start) / 100, 1))}`,
  ];
}

/**
 * The line under the timeline, for what has been picked.
 * @param {import("./view.js").App} app
 * @param {Piece} piece
 * @param {import("./feeds.js").Arrow[]} arrows
 */
export function pickWords({ model, view }, piece, arrows) {
  const { lane } = view.look;
  const site = isSegment(piece) ? model.contexts[piece[2]].site : undefined;
  const received = arrows.filter((it) => it[3] === lane && it[1] === piece[1] && site?.is_call);
  const words = [
    el("b", {}, `${model.laneName(lane)} on ${model.run.report.ranks[model.run.lanes[lane].rank].host}`),
    ...pieceWords(model, piece),
    ...received.slice(0, 2).map((arrow) => arrowWords(model, arrow)),
    site?.line
      ? button(placeOf(site), () => view.go({ tab: "source", file: site.file, line: site.line }), {
          class: "link",
        })
      : null,
    button("Select its time", () => view.set({ start: piece[0], end: piece[1] }), { class: "link" }),
  ];
  return words.map((word) => word && el("span", {}, word));
}
