// Who sent how much to whom, in which sizes, and how long it lay in queues.

import { colour, freshPen, withTip } from "../common/canvas.js";
import { bar, button, card, el, emptyState, fill, table } from "../common/dom.js";
import { counted, shownCount, shownSize, threeDigits } from "../common/format.js";
import { eachCell } from "./model.js";
import { STRIP_CELLS, needsTrace, strip } from "./strips.js";

/** @typedef {{ count: number, bytes: number }} Volume */
/** @typedef {Volume & { sender: number, receiver: number }} Pair */

/** With more ranks, each row and column of the matrix stands for several. */
const MOST_GROUPS = 128;
const MOST_PAIRS = 50;
const MATRIX_MARGIN = 44;
/** Viridis, which grows lighter throughout. */
const HEAT = ["#46327e", "#365c8d", "#277f8e", "#1fa187", "#4ac16d", "#a0da39", "#fde725"];

/**
 * The part of a time that lies within a span.
 * @param {number} start
 * @param {number} end
 * @param {import("./model.js").Span} span
 */
function shareWithin(start, end, { from, to }) {
  if (start === end) return Number(from <= start && start < to);
  return Math.max(0, Math.min(end, to) - Math.max(start, from)) / (end - start);
}

/**
 * @template {Volume} Entry
 * @param {Map<number, Entry>} sums
 * @param {number} key
 * @param {Entry} more
 */
function addVolume(sums, key, more) {
  const { count, bytes } = sums.get(key) ?? { count: 0, bytes: 0 };
  if (more.count > 0) sums.set(key, { ...more, count: count + more.count, bytes: bytes + more.bytes });
}

class Matrix {
  canvas = el("canvas", { class: "matrix", role: "img", "aria-label": "Senders down, receivers across" });
  /** @type {Map<number, Pair>} */
  pairs = new Map();
  /** @type {keyof Volume} */
  measure = "bytes";

  /** @param {import("./model.js").Model} model */
  constructor(model) {
    this.model = model;
    this.group = Math.ceil(Math.max(model.run.report.ranks.length, model.run.lanes.length) / MOST_GROUPS);
    this.size = Math.ceil(model.run.report.ranks.length / this.group);
    withTip(this.canvas, (x, y) => {
      const [column, row] = [x, y].map((it) => Math.floor((it - MATRIX_MARGIN) / this.pitch));
      const pair = column >= 0 && column < this.size ? this.pairs.get(row * this.size + column) : undefined;
      return (
        pair && [el("b", {}, this.title(pair)), `${counted(pair.count, "message")}, ${shownSize(pair.bytes)}`]
      );
    });
  }

  get pitch() {
    return (
      (Math.min(this.canvas.clientWidth - 80, this.canvas.clientHeight) - MATRIX_MARGIN - 10) / this.size
    );
  }

  /** @param {Pair} pair */
  title({ sender, receiver }) {
    const name = (/** @type {number} */ at) => {
      const last = Math.min((at + 1) * this.group, this.model.run.report.ranks.length) - 1;
      return [...new Set([at * this.group, last])].map((rank) => this.model.rankName(rank)).join("-");
    };
    return `${name(sender)} → ${name(receiver)}`;
  }

  paint() {
    const [{ pen }, { pitch, size, measure }] = [freshPen(this.canvas), this];
    const [side, gap] = [size * pitch, Number(pitch > 6)];
    const most = [...this.pairs.values()].reduce((most, pair) => Math.max(most, pair[measure]), 1);
    pen.translate(MATRIX_MARGIN, MATRIX_MARGIN);
    pen.fillStyle = colour("raised");
    pen.fillRect(0, 0, side, side);
    for (const pair of this.pairs.values()) {
      pen.fillStyle = HEAT[Math.min(HEAT.length - 1, Math.floor((HEAT.length * pair[measure]) / most))];
      pen.fillRect(pair.receiver * pitch, pair.sender * pitch, pitch - gap, pitch - gap);
    }
    HEAT.forEach((tone, step) => {
      pen.fillStyle = tone;
      pen.fillRect(side + 14, side - ((step + 1) * side) / HEAT.length, 10, side / HEAT.length + 0.5);
    });
    pen.fillStyle = colour("quiet");
    pen.fillText(measure === "bytes" ? shownSize(most) : shownCount(most), side + 30, 6);
    pen.fillText("0", side + 30, side - 6);
    for (let at = 0; at < size; at += 2 ** Math.max(0, Math.ceil(Math.log2(28 / pitch)))) {
      const name = this.model.rankName(at * this.group);
      pen.textAlign = "center";
      pen.fillText(name, (at + 0.5) * pitch, -9);
      pen.textAlign = "right";
      pen.fillText(name, -5, (at + 0.5) * pitch);
    }
    pen.textAlign = "center";
    pen.fillText("receiver", side / 2, -28);
    pen.rotate(-Math.PI / 2);
    pen.fillText("sender", -side / 2, -34);
  }
}

/** @param {[mostBytes: number, Volume][]} classes */
function sizeTable(classes) {
  const most = classes.reduce((most, [, { count }]) => Math.max(most, count), 1);
  const rows = classes
    .toSorted((one, other) => one[0] - other[0])
    .map(([size, { count, bytes }]) => [
      shownSize(size),
      bar([["var(--busy)", count / most]]),
      shownCount(count),
      shownSize(bytes),
    ]);
  return table([">up to", "share", ">messages", ">in all"], rows);
}

function noMessages() {
  return emptyState(
    "No message was received here.",
    "Collectives and one-sided calls are not counted as messages.",
  );
}

/**
 * @param {import("./view.js").App} app
 * @returns {import("./view.js").Panel}
 */
export function messagesPanel({ model, feed, view }) {
  const matrix = new Matrix(model);
  const { group, size } = matrix;
  const queue = strip(view, {
    title: "Messages sent and not yet received",
    isStacked: false,
    shown: threeDigits,
  });
  const [grid, busiest, sizes, queues] = ["", "scroll", "scroll", "scroll"].map((kind) =>
    el("div", { class: kind }),
  );
  const measures = /** @type {const} */ ([
    ["bytes", "Bytes"],
    ["count", "Messages"],
  ]).map(([measure, label]) => {
    const choose = () => {
      measures.forEach((it) => (it.ariaPressed = String(it === made)));
      matrix.measure = measure;
      matrix.paint();
    };
    const made = button(label, choose, { "aria-pressed": String(measure === matrix.measure) });
    return made;
  });
  let summed = "";

  async function sumUp() {
    const { range } = view;
    const [flows, queued] = await Promise.all([
      feed.flows({ ...range, group }),
      feed.queues({ ...range, group }),
    ]);
    /** @type {Map<number, Volume>} */
    const classes = new Map();
    matrix.pairs.clear();
    for (const [from, to, source, target, power, whole, allBytes] of flows) {
      const share = shareWithin(from, to, range);
      const [sender, receiver] = [source, target].map((rank) => Math.floor(rank / group));
      addVolume(matrix.pairs, sender * size + receiver, {
        sender,
        receiver,
        count: whole * share,
        bytes: allBytes * share,
      });
      addVolume(classes, 2 ** power, { count: whole * share, bytes: allBytes * share });
    }
    const pairs = [...matrix.pairs.values()]
      .sort((one, other) => other.bytes - one.bytes)
      .slice(0, MOST_PAIRS);
    const pairRows = pairs.map((pair) => [matrix.title(pair), shownCount(pair.count), shownSize(pair.bytes)]);
    fill(grid, pairs.length ? matrix.canvas : noMessages());
    fill(busiest, pairs.length ? table(["ranks", ">messages", ">in all"], pairRows) : noMessages());
    fill(sizes, pairs.length ? sizeTable([...classes]) : noMessages());

    /** @type {Map<number, number>} */
    const lengths = new Map();
    for (const [from, to, lane, ns] of queued) {
      const first = lane - (lane % group);
      lengths.set(
        first,
        (lengths.get(first) ?? 0) + (ns * shareWithin(from, to, range)) / (range.to - range.from),
      );
    }
    const longest = [...lengths].sort((one, other) => other[1] - one[1]).slice(0, MOST_PAIRS);
    const name = (/** @type {number} */ lane) =>
      model.laneName(lane) + (group > 1 ? ` and the next ${group - 1}` : "");
    const rows = longest.map(([lane, mean]) => [
      name(lane),
      bar([["var(--overhead)", mean / longest[0][1]]]),
      threeDigits(mean),
    ]);
    fill(queues, rows.length ? table(["receiver", "share", ">mean length"], rows) : noMessages());
  }

  async function update() {
    if (!model.hasEvents) {
      const { message_sizes: classes } = model.run.report;
      fill(sizes, classes.length ? sizeTable(classes.map((it) => [it.most_bytes, it])) : noMessages());
      fill(grid, emptyState(...needsTrace(model)));
      return;
    }
    const [span, values] = [view.axis, new Float64Array(STRIP_CELLS)];
    for (const [from, to, , ns] of await feed.queues({
      ...span,
      group: model.run.lanes.length,
      cells: STRIP_CELLS,
    })) {
      eachCell(
        from,
        to,
        span,
        STRIP_CELLS,
        (cell, part) => (values[cell] += (ns * shareWithin(from, to, part)) / (part.to - part.from)),
      );
    }
    queue.show({ span, series: [{ name: "on their way, or in a queue", colour: "accent", values }] });
    const range = JSON.stringify(view.range);
    if (summed !== range) await sumUp();
    summed = range;
    matrix.paint();
  }

  const more = model.hasEvents
    ? [card("Busiest pairs", null, busiest), card("Longest queues", null, queues)]
    : [];
  const cards = [
    card("Who sends to whom", model.hasEvents && measures, grid),
    more[0],
    el("div", { class: "stack" }, card("Message sizes", null, sizes), more[1]),
  ];
  const element = el(
    "div",
    { class: "stack" },
    model.hasEvents && queue.element,
    el("div", { class: "columns" }, cards),
  );
  return { id: "messages", title: "Messages", element, keys: ["from", "to", "start", "end"], update };
}
