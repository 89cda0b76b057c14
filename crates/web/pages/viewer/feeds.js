// Where the data come from: the server, or the page itself when it is a single file.

import { callApi } from "../common/api.js";
import { isSegment } from "./model.js";

/** @typedef {import("./model.js").Piece} Piece */
/** @typedef {import("./model.js").Run} Run */
/** @typedef {import("./model.js").Span & { first?: number, count?: number, group?: number, cells?: number }} Stretch */
/** @typedef {{ first: number, group: number, rows: Piece[][] }} Rows */
/** @typedef {[sent: number, received: number, sender: number, lane: number, bytes: number, tag: number]} Arrow */
/** @typedef {[from: number, to: number, sender: number, receiver: number, power: number, count: number, bytes: number]} Flow */
/** @typedef {[from: number, to: number, lane: number, ns: number]} Queued */
/** @typedef {[from: number, to: number, lane: number]} Leg */
/**
 * An answer may be finer than was asked for, or reach beyond the stretch.
 * @typedef {object} Feed
 * @property {number | null} finest If there is only a summary, the time below which it shows nothing apart.
 * @property {() => Promise<Run>} run
 * @property {(stretch: Stretch) => Promise<Rows>} rows
 * @property {(stretch: Stretch) => Promise<Arrow[] | null>} arrows Null if there are too many.
 * @property {(stretch: Stretch) => Promise<Flow[]>} flows
 * @property {(stretch: Stretch) => Promise<Queued[]>} queues
 * @property {(stretch: Stretch) => Promise<Leg[]>} path
 * @property {(contexts: number[], time: number, lane: number, backwards: boolean) => Promise<Leg | null>} find
 * @property {(file: string) => Promise<string | undefined>} source
 */
/**
 * @typedef {object} Embedded
 * @property {Run} run
 * @property {number | null} finest
 * @property {Piece[][]} rows
 * @property {Arrow[] | null} arrows
 * @property {Flow[]} flows
 * @property {Queued[]} queues
 * @property {Leg[]} path
 * @property {Record<string, string>} sources
 */

const MOST_ARROWS = 1500;
/** An address has room for so many. */
const MOST_SOUGHT = 4000;

/** @returns {Feed} */
function servedFeed() {
  const route = (/** @type {string} */ name) => (/** @type {Stretch} */ stretch) =>
    callApi(name, { ...stretch, from: Math.floor(stretch.from), to: Math.ceil(stretch.to) });
  return {
    finest: null,
    run: () => callApi("run"),
    rows: route("rows"),
    arrows: route("arrows"),
    flows: route("flows"),
    queues: route("queues"),
    path: route("path"),
    find: (contexts, time, lane, backwards) =>
      callApi("find", {
        contexts: contexts.slice(0, MOST_SOUGHT).join(),
        time: Math.floor(time),
        lane,
        backwards,
      }),
    source: (file) => callApi("source", { file }),
  };
}

/**
 * @template {number[]} Timed
 * @param {Timed[]} all Each begins with its start and its end.
 * @param {Stretch} stretch
 */
function overlapping(all, { from, to }) {
  return all.filter((it) => it[0] < to && it[1] >= from);
}

/**
 * @param {Embedded} data
 * @returns {Feed}
 */
function embeddedFeed({ run, finest, rows, arrows, flows, queues, path, sources }) {
  const sizePower = (/** @type {number} */ bytes) => Math.ceil(Math.log2(Math.max(bytes, 1)));
  for (const [sent, received, sender, lane, bytes] of arrows ?? []) {
    flows.push([
      received,
      received,
      run.lanes[sender].rank,
      run.lanes[lane].rank,
      sizePower(bytes),
      1,
      bytes,
    ]);
    queues.push([sent, received, lane, received - sent]);
  }
  return {
    finest,
    run: async () => run,
    rows: async ({ first = 0, count = rows.length, ...span }) => ({
      first,
      group: 1,
      rows: rows.slice(first, first + count).map((row) => overlapping(row, span)),
    }),
    arrows: async (stretch) => {
      const found = arrows && overlapping(arrows, stretch);
      return found && found.length <= MOST_ARROWS ? found : null;
    },
    flows: async (stretch) => overlapping(flows, stretch),
    queues: async (stretch) => overlapping(queues, stretch),
    path: async (stretch) => overlapping(path, stretch),
    find: async (contexts, time, after, backwards) => {
      const [wanted, sign] = [new Set(contexts), backwards ? -1 : 1];
      const enters = (/** @type {Piece} */ piece) =>
        piece.some(
          (it, at) =>
            at % 4 === 2 &&
            at < piece.length - Number(isSegment(piece)) &&
            wanted.has(it) &&
            piece[at + 3] > 0,
        );
      const finds = rows.flatMap((row, lane) => {
        const isIt = (/** @type {Piece} */ piece) =>
          sign * (piece[0] - time || lane - after) > 0 && enters(piece);
        const piece = backwards ? row.findLast(isIt) : row.find(isIt);
        return piece ? [/** @type {Leg} */ ([piece[0], piece[1], lane])] : [];
      });
      return finds.sort((one, other) => sign * (one[0] - other[0] || one[2] - other[2]))[0] ?? null;
    },
    source: async (file) => (Object.hasOwn(sources, file) ? sources[file] : undefined),
  };
}

export function openFeed() {
  const text = document.getElementById("data")?.textContent;
  return text ? embeddedFeed(JSON.parse(text)) : servedFeed();
}
