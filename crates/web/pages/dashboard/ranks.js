// A running job's ranks and hosts.

import { card, el, emptyState } from "../common/dom.js";
import { counted, shownCount, shownShare, shownSize } from "../common/format.js";
import { pager, PAGE_ROWS, wantedRows } from "./lists.js";
import { choices, gauge, listing, shownNames, worded } from "./parts.js";
import { amended, place } from "./place.js";

/**
 * @typedef {{ rank: string | null, node: string, pid: number, name: string, state: string, cpu_seconds: number,
 *   elapsed_seconds: number, memory_bytes: number, waits_in: string | null, waits_for: string | null }} RankEntry
 */
/**
 * @typedef {{ name: string, busy_share: number, used_memory_bytes: number, page_faults: number, received_bytes: number,
 *   sent_bytes: number, read_bytes: number, written_bytes: number }} HostRates
 */
/**
 * @typedef {{ state: string, problem: string | null, status: number | null, ranks: RankEntry[], silent_hosts: string[],
 *   watch: { program: string, rank_count: number, hosts: HostRates[], ranks: import("./lights.js").RankLights[] } }} Live
 */

/** By the letter of `ps`. @type {Record<string, string>} */
const PROCESS_STATES = {
  R: "running",
  S: "sleeping",
  D: "waits for a disk",
  T: "stopped",
  t: "stopped by a debugger",
  Z: "has ended",
};
const MOST_HOSTS = 64;

/** @param {RankEntry} entry */
const rankKey = ({ rank, node, pid }) => `${rank} ${node} ${pid}`;

/** Turns processor times into shares of a processor. Times are the hosts' own, so a slow answer skews nothing. */
export class CpuMeter {
  /** @type {Map<string, RankEntry & { share: number }>} */
  #last = new Map();

  /** A new process counts from its start. @param {RankEntry[]} ranks */
  read(ranks) {
    const metered = ranks.map((entry) => {
      const last = this.#last.get(rankKey(entry));
      const seconds = entry.elapsed_seconds - (last?.elapsed_seconds ?? 0);
      if (last && seconds <= 0) return { ...entry, share: last.share };
      return {
        ...entry,
        share: Math.max(0, (entry.cpu_seconds - (last?.cpu_seconds ?? 0)) / (seconds || 1)),
      };
    });
    this.#last = new Map(metered.map((entry) => [rankKey(entry), entry]));
    return metered;
  }
}

/** @param {RankEntry} entry */
function activityOf({ state, waits_in: call, waits_for: object }) {
  if (!call) return el("span", { class: "quiet" }, PROCESS_STATES[state] ?? state);
  const words = ["waits in ", el("code", {}, call), object && ` for ${object}`];
  return el("span", { class: "prose waits" }, words);
}

/**
 * @param {Live} live
 * @param {ReturnType<CpuMeter["read"]>} ranks
 */
export function ranksCard(live, ranks) {
  const isRun = live.state === "running" || live.state === "silent";
  const order = place().order ?? "";
  if (order === "cpu") ranks.sort((first, second) => second.share - first.share);
  if (order === "memory") ranks.sort((first, second) => second.memory_bytes - first.memory_bytes);
  const most = ranks.reduce((most, it) => Math.max(most, it.memory_bytes), 1);
  const { first } = wantedRows();
  const list = listing(
    ["rank", "node", ">pid", "program", "CPU", "memory", "now"],
    ranks.slice(first, first + PAGE_ROWS),
    rankKey,
    (it) => [
      it.rank ?? "–",
      it.node,
      it.pid,
      it.name,
      gauge(it.share, `${Math.round(100 * it.share)}%`),
      gauge(it.memory_bytes / most, shownSize(it.memory_bytes), "series-2"),
      activityOf(it),
    ],
  );
  const orders = [
    ["", "by rank"],
    ["cpu", "by CPU"],
    ["memory", "by memory"],
  ].map(([name, title]) => ({
    title,
    href: amended({ order: name, first: 0 }),
    isChosen: name === order,
  }));
  const waitingCount = ranks.filter((it) => it.waits_in).length;
  const notes = [
    live.state === "silent" && "The run does not answer. If Ctrl-Z has stopped it, type `bg` there.",
    live.silent_hosts.length > 0 && `No answer from ${shownNames(live.silent_hosts)}.`,
    live.state === "not-found" && `Only the processes are shown: ${live.problem}`,
  ];
  const beside = [
    waitingCount > 0 &&
      el(
        "span",
        { class: "chip" },
        el("b", {}, shownCount(waitingCount)),
        ` of ${shownCount(ranks.length)} waiting`,
      ),
    ranks.length > 8 && choices("Order", orders),
    pager(ranks.length),
  ];
  return card(
    isRun || ranks.length === 0 ? "Ranks" : "Processes",
    beside,
    ranks.length > 0 ? list : emptyState("", "None has been heard of yet."),
    notes.map((note) => note && el("p", { class: "footnote" }, worded(note))),
  );
}

/** @param {HostRates[]} hosts */
export function hostsCard(hosts) {
  const rate = (/** @type {number} */ bytes) => `${shownSize(bytes)}/s`;
  const list = listing(
    ["host", "busy", ">memory", ">received", ">sent", ">read", ">written"],
    hosts.slice(0, MOST_HOSTS),
    (it) => it.name,
    (it) => [
      it.name,
      gauge(it.busy_share, shownShare(it.busy_share), "series-0"),
      shownSize(it.used_memory_bytes),
      ...[it.received_bytes, it.sent_bytes, it.read_bytes, it.written_bytes].map(rate),
    ],
  );
  const scope =
    hosts.length > MOST_HOSTS
      ? `the first ${MOST_HOSTS} of ${counted(hosts.length, "host")}`
      : "all their processes";
  return card("Hosts", el("span", { class: "quiet" }, scope), list);
}
