// A run as the server describes it, and sums over the pieces of its lanes. Times are in nanoseconds.

import { seriesName } from "../common/canvas.js";
import { baseName } from "../common/format.js";

/** @typedef {{ function: string, file: string, line: number }} Frame */
/** @typedef {Frame & { name: string, is_call: boolean }} Site */
/** @typedef {{ from: number, to: number }} Span */
/** @typedef {{ kind: string, text: string, advice: string, share: number, location: Frame | null }} Finding */
/** @typedef {{ id: string, host: string, computing_seconds: number, communicating_seconds: number, waiting_seconds: number, paused_seconds: number }} RankTimes */
/** @typedef {{ call: string, location: Frame, count: number, seconds: number, waiting_seconds: number }} CallSite */
/**
 * @typedef {object} Report
 * @property {string[]} command
 * @property {string} library
 * @property {number | null} exit_status
 * @property {number | null} load_balance
 * @property {number | null} communication_efficiency
 * @property {number} event_count
 * @property {boolean} has_events
 * @property {string[]} notes
 * @property {Finding[]} findings
 * @property {RankTimes[]} ranks
 * @property {CallSite[]} call_sites
 * @property {{ name: string, count: number, seconds: number }[]} regions
 * @property {{ most_bytes: number, count: number, bytes: number }[]} message_sizes
 */
/**
 * @typedef {object} Run
 * @property {Report} report
 * @property {number} duration
 * @property {((Span & { lane: number }) | null)[]} moments
 * @property {{ rank: number, thread: number, depth: number }[]} lanes
 * @property {[parent: number, site: number][]} contexts
 * @property {Site[]} sites
 * @property {{ name: string, readings: Record<string, number>[] }[]} hosts
 * @property {[time: number, rank: number, light: number, colour: number, text: string][]} markers
 * @property {{ period: number, frames: Frame[], stacks: [number[], number][] }} samples
 * @property {string[]} sources
 */
/**
 * A start and an end; for each context its number, its time, the waiting in that and its entries; and, if it is one
 * segment, the rank that it waited for or -1.
 * @typedef {number[]} Piece
 */
/** @typedef {{ ns: number, wait: number, count: number }} Sum */
/** @typedef {"busy" | "overhead" | "idle" | "paused"} State */
/**
 * A place in the tree of regions and calls.
 * @typedef {object} Context
 * @property {number} id
 * @property {Site | undefined} site
 * @property {number[]} regions The contexts of those that it lies in, outermost first, itself included.
 * @property {State} state Apart from its waits.
 * @property {string} colour
 */

const PAUSED_CONTEXT = 1;
/** @type {State[]} */
export const STATES = ["busy", "overhead", "idle"];
export const STATE_WORDS = { busy: "computing", overhead: "in MPI", idle: "waiting", paused: "not recorded" };

export class Model {
  /** @param {Run} run */
  constructor(run) {
    this.run = run;
    // A page shows one run.
    STATE_WORDS.overhead = `in ${run.report.library}`;
    /** @type {Span} */
    this.whole = { from: 0, to: Math.max(run.duration, 1) };
    this.hasEvents = run.report.has_events && run.report.event_count > 0 && run.lanes.length > 0;
    /** Each region's name, with its place among the colours. @type {Map<string, number>} */
    this.regionNames = new Map(run.report.regions.map(({ name }, at) => [name, at]));
    /** @type {Context[]} */
    this.contexts = [];
    for (const [id, [parent, number]] of run.contexts.entries()) {
      const site = id > PAUSED_CONTEXT ? run.sites[number] : undefined;
      const regions = site ? [...this.contexts[parent].regions] : [];
      if (site && !site.is_call) regions.push(id);
      const state = id === PAUSED_CONTEXT ? "paused" : site?.is_call ? "overhead" : "busy";
      const colour = seriesName(this.regionNames.get(site?.name ?? "") ?? number);
      this.contexts.push({ id, site, regions, state, colour });
    }
    /** The first lane of each rank that has one. @type {Map<number, number>} */
    this.firstLanes = new Map(
      run.lanes.map(({ rank }, lane) => /** @type {const} */ ([rank, lane])).reverse(),
    );
  }

  /** @param {number} rank Its place in the report. */
  rankName(rank) {
    return this.run.report.ranks[rank]?.id ?? "?";
  }

  /** @param {number} lane */
  laneName(lane) {
    const { rank, thread } = this.run.lanes[lane];
    return `rank ${this.rankName(rank)}${thread ? ` · ${thread}` : ""}`;
  }

  /** @param {number} context */
  nameOf(context) {
    return this.contexts[context].site?.name ?? STATE_WORDS[this.contexts[context].state];
  }

  /**
   * The time in each state.
   * @param {Map<number, Sum>} sums
   */
  statesOf(sums) {
    const states = { busy: 0, overhead: 0, idle: 0, paused: 0 };
    for (const [context, { ns, wait }] of sums) {
      states[this.contexts[context].state] += ns - wait;
      states.idle += wait;
    }
    return states;
  }
}

/** @param {Piece} piece */
export function isSegment(piece) {
  return piece.length === 7;
}

/**
 * Tells each context's part of a piece that lies within a span. A summary is taken to be even throughout.
 * @param {Piece} piece
 * @param {Span} span
 * @param {(context: number, ns: number, wait: number, count: number) => void} take
 */
export function partsWithin(piece, { from, to }, take) {
  const [start, end] = piece;
  const overlap = Math.min(end, to) - Math.max(start, from);
  if (overlap < 0 || (overlap === 0 && start < end)) return;
  if (isSegment(piece)) {
    const wait = Math.max(0, Math.min(start + piece[4], to) - Math.max(start, from));
    return take(piece[2], overlap, wait, start >= from ? piece[5] : 0);
  }
  const share = start < end ? overlap / (end - start) : 1;
  for (let at = 2; at < piece.length; at += 4) {
    take(piece[at], piece[at + 1] * share, piece[at + 2] * share, piece[at + 3] * share);
  }
}

/**
 * @param {Piece[][]} rows
 * @param {Span} span
 */
export function sumsWithin(rows, span) {
  /** @type {Map<number, Sum>} */
  const sums = new Map();
  for (const piece of rows.flat()) {
    partsWithin(piece, span, (context, ns, wait, count) => {
      const sum = sums.get(context) ?? { ns: 0, wait: 0, count: 0 };
      sums.set(context, { ns: sum.ns + ns, wait: sum.wait + wait, count: sum.count + count });
    });
  }
  return sums;
}

/**
 * Visits each of a span's cells that a time touches.
 * @param {number} start
 * @param {number} end
 * @param {Span} span
 * @param {number} cells
 * @param {(cell: number, part: Span) => void} visit
 */
export function eachCell(start, end, { from, to }, cells, visit) {
  const width = (to - from) / cells;
  const last = Math.min(cells - 1, Math.floor((end - from) / width));
  for (let cell = Math.max(0, Math.floor((start - from) / width)); cell <= last; cell++) {
    visit(cell, { from: from + cell * width, to: from + (cell + 1) * width });
  }
}

/** @param {Frame} frame */
export function isLibraryCall(frame) {
  return /^(P?MPI_|pvm[_f])/.test(frame.function);
}

/** @param {Frame} frame */
export function placeOf({ file, line, function: name }) {
  return line ? `${baseName(file)}:${line}` : name;
}
