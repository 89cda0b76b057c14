// The first screen: the pool's nodes and what runs on them, or else this machine.

import { callApi } from "../common/api.js";
import { card, el, emptyState, legend } from "../common/dom.js";
import { counted, shownCount, shownShare, shownSize } from "../common/format.js";
import { localRunsCard, runningList, waitingList } from "./lists.js";
import {
  badge,
  choices,
  factList,
  gauge,
  jobLink,
  shownSpan,
  sparkline,
  tile,
  toneOf,
  trended,
} from "./parts.js";
import { addressOf, amended, place } from "./place.js";

/**
 * @typedef {{ name: string, state: string, slots: number, slots_used: number, load_1m: number, load_5m: number, load_15m: number,
 *   cpus: number, cores: number, memory_bytes: number, memory_used_bytes: number, gpus: number, gpus_used: number, gpu_models: string[],
 *   partitions: string[], jobs: string[], architecture: string, system: string, kernel: string, scratch_free_bytes: number,
 *   drained_by: string | null, drain_reason: string | null, health_problem: string | null, silent_seconds: number | null,
 *   is_exclusive: boolean, is_other_release: boolean }} PoolNode
 */

const NODES_PERIOD_MS = 2000;
/** With more, each node is a small square. */
const MOST_CARDS = 48;
/** A node with more slots gets a bar. */
const MOST_CELLS = 32;
const FIRST_JOBS = 12;

/** They outlast the screen. @type {Map<string, number[]>} */
const poolTrends = new Map();

/** @param {PoolNode} node */
function nodeNote(node) {
  const silence =
    node.silent_seconds === null ? "has not reported" : `silent for ${shownSpan(node.silent_seconds)}`;
  const notes = [
    node.state === "down" && silence,
    node.drained_by && `drained by ${node.drained_by}${node.drain_reason ? `: ${node.drain_reason}` : ""}`,
    node.health_problem,
    node.is_exclusive && "one job has it to itself",
    node.is_other_release && "another release",
  ];
  return notes.filter(Boolean).join("; ");
}

/** @param {PoolNode} node */
function slotCells({ slots, slots_used: used }) {
  if (slots > MOST_CELLS) return gauge(used / slots, `${used} / ${slots}`);
  const cells = Array.from({ length: slots }, (_, at) => el("i", { class: at < used && "used" }));
  const row = el("span", { class: "cells", "aria-hidden": "true" }, cells);
  return el("span", { class: "gauge" }, row, el("span", {}, `${used} / ${slots}`));
}

/** @param {PoolNode} node */
function nodeLink({ name }) {
  const isChosen = place().node === name;
  return { href: amended({ node: isChosen ? "" : name }), "aria-current": isChosen && "true" };
}

/** @param {PoolNode} node */
function nodeCard(node) {
  const { name, state, load_1m: load, memory_used_bytes: memory, jobs } = node;
  const chips = node.partitions.map((partition) => el("span", { class: "chip" }, partition));
  const links = jobs.slice(0, 6).map((id) => jobLink(id));
  const rest = jobs.length > links.length && `+${jobs.length - links.length}`;
  return el(
    "article",
    { class: `node ${toneOf(state)}`, "data-key": name, "aria-label": name },
    el("header", {}, el("a", nodeLink(node), name), chips, badge(state)),
    factList([
      ["slots", slotCells(node)],
      ["load", state !== "down" && gauge(load / node.cpus, load.toFixed(2), "series-0")],
      ["memory", state !== "down" && gauge(memory / node.memory_bytes, shownSize(memory), "series-2")],
      [
        "GPUs",
        node.gpus > 0 && gauge(node.gpus_used / node.gpus, `${node.gpus_used} / ${node.gpus}`, "series-1"),
      ],
      ["jobs", el("span", { class: "ids" }, jobs.length > 0 ? [...links, rest] : "–")],
    ]),
    nodeNote(node) && el("p", { class: "quiet" }, nodeNote(node)),
  );
}

/** @param {PoolNode} node */
function nodeSquare(node) {
  const { name, state, slots, slots_used: used } = node;
  const title = `${name}: ${state}, ${used} of ${counted(slots, "slot")}, load ${node.load_1m.toFixed(2)}`;
  const style = `--used:${shownShare(used / slots).replace("<", "")};--load:${Math.min(100, Math.round((100 * node.load_1m) / node.cpus) || 0)}%`;
  const mark = { up: "", drained: "–", unhealthy: "!" }[state] ?? "×";
  return el(
    "a",
    { ...nodeLink(node), class: toneOf(state), "data-key": name, title, "aria-label": title, style },
    mark,
  );
}

/** @param {PoolNode} node */
function nodeDetails(node) {
  const facts = factList([
    ["state", badge(node.state)],
    ["slots", `${node.slots_used} of ${node.slots} in use`],
    [
      "load over 1, 5 and 15 min",
      [node.load_1m, node.load_5m, node.load_15m].map((it) => it.toFixed(2)).join(", "),
    ],
    ["memory", `${shownSize(node.memory_used_bytes)} of ${shownSize(node.memory_bytes)}`],
    ["processors", `${node.cpus} on ${counted(node.cores, "core")}, ${node.architecture}`],
    ["GPUs", node.gpu_models.join(", ")],
    ["free scratch", shownSize(node.scratch_free_bytes)],
    ["system", `${node.system}, ${node.kernel}`],
    ["partitions", ["all", ...node.partitions].join(", ")],
    [
      "jobs",
      node.jobs.length > 0 &&
        el(
          "span",
          { class: "ids" },
          node.jobs.map((id) => jobLink(id)),
        ),
    ],
    ["note", nodeNote(node)],
  ]);
  return card(`Node ${node.name}`, el("a", { href: amended({ node: "" }) }, "Close"), facts);
}

/**
 * @param {string} scope What the figures are of.
 * @param {{ cpus: number, load_1m: number, memory_bytes: number, memory_used_bytes: number }} of
 */
function strainTiles(scope, { cpus, load_1m: load, memory_bytes: memory, memory_used_bytes: used }) {
  const line = (/** @type {string} */ name, /** @type {number} */ value, /** @type {number} */ top) =>
    sparkline(trended(poolTrends, `${scope} ${name}`, value), top);
  return [
    tile(
      "Load",
      load < 100 ? load.toFixed(1) : shownCount(load),
      `on ${counted(cpus, "processor")}`,
      line("load", load, cpus),
    ),
    tile("Memory", shownSize(used), `of ${shownSize(memory)}`, line("memory", used, memory)),
  ];
}

/**
 * @param {PoolNode[]} nodes
 * @param {string} scope
 */
function poolTiles(nodes, scope) {
  const reporting = nodes.filter((node) => node.state !== "down");
  const sum = (/** @type {(node: PoolNode) => number} */ part) =>
    reporting.reduce((all, it) => all + part(it), 0);
  const [used, slots] = [
    sum((it) => it.slots_used),
    sum((it) => (it.state === "up" ? it.slots : it.slots_used)),
  ];
  const upCount = nodes.filter((node) => node.state === "up").length;
  const line = (/** @type {string} */ name, /** @type {number} */ value, /** @type {number} */ top) =>
    sparkline(trended(poolTrends, `${scope} ${name}`, value), top);
  return [
    tile(
      "Nodes up",
      shownCount(upCount),
      `of ${shownCount(nodes.length)}`,
      line("up", upCount, nodes.length),
    ),
    tile("Slots in use", shownCount(used), `of ${shownCount(slots)}`, line("slots", used, slots)),
    ...strainTiles(scope, {
      cpus: sum((it) => it.cpus),
      load_1m: sum((it) => it.load_1m),
      memory_bytes: sum((it) => it.memory_bytes),
      memory_used_bytes: sum((it) => it.memory_used_bytes),
    }),
  ];
}

async function drawNodes() {
  /** @type {{ nodes: PoolNode[], load_server: string | null }} */
  const { nodes: all, load_server: server } = await callApi("nodes");
  const partitions = [...new Set(all.flatMap((node) => node.partitions))].sort();
  const partition = partitions.find((name) => name === place().partition) ?? "";
  const nodes = all.filter((node) => !partition || node.partitions.includes(partition));
  const filter = ["", ...partitions].map((name) => ({
    title: name || "all",
    href: amended({ partition: name }),
    isChosen: name === partition,
  }));
  const isDense = nodes.length > MOST_CARDS;
  const key = legend([
    ["var(--busy)", "slots in use"],
    ["var(--series-0)", "load"],
    ["var(--warning)", "– drained"],
    ["var(--bad)", "× down, ! unhealthy"],
  ]);
  const grid = el(
    "div",
    { class: isDense ? "squares" : "nodes" },
    nodes.map(isDense ? nodeSquare : nodeCard),
  );
  const chosen = all.find((node) => node.name === place().node);
  const nobody = emptyState("The pool has no node.", el("code", {}, "muster up --hosts a,b"), " adds some.");
  return [
    server && el("p", { class: "notice" }, `The manager is away, so the load server on ${server} answers.`),
    el("div", { class: "tiles" }, poolTiles(nodes, partition)),
    card(
      "Nodes",
      [isDense && key, partitions.length > 0 && choices("Partitions", filter)],
      all.length > 0 ? grid : nobody,
    ),
    chosen && nodeDetails(chosen),
  ];
}

function nothingRuns() {
  const link = el("a", { href: addressOf({ page: "submit" }) }, "submit a job");
  return emptyState(
    "Nothing runs.",
    "Type ",
    el("code", {}, "muster run -n 4 program.c"),
    ", or ",
    link,
    ".",
  );
}

/** @param {import("./parts.js").Machine} machine */
async function drawFirstJobs(machine) {
  const [queue, runs] = await Promise.all(
    ["queue", "runs"].map((route) => callApi(route, { count: FIRST_JOBS })),
  );
  /** @type {import("./lists.js").QueueRow[]} */
  const rows = queue.jobs;
  const { running: runningCount = 0, ...others } = queue.states;
  const running = [...rows.filter((row) => row.state === "running"), ...runs.jobs];
  const waiting = rows.filter((row) => row.state !== "running");
  const waitingCount = Object.values(others).reduce((all, it) => all + it, 0);
  const all = (/** @type {number} */ count, /** @type {string} */ noun) =>
    el("a", { href: addressOf({ page: "queue" }) }, counted(count, noun));
  const beside = [
    all(runningCount + runs.total, "job"),
    waiting.length === 0 && waitingCount > 0 && `and ${shownCount(waitingCount)} waiting`,
  ];
  return [
    card("Running", beside, running.length > 0 ? runningList(running) : nothingRuns()),
    waiting.length > 0 && card("Waiting", all(waitingCount, "job"), waitingList(waiting, machine.time)),
  ];
}

/** @param {import("./parts.js").App} app */
export function nodesScreen({ poller, machine }) {
  if (machine().pool) {
    return [
      poller.live(NODES_PERIOD_MS, drawNodes),
      poller.live(NODES_PERIOD_MS, () => drawFirstJobs(machine())),
      poller.live(1000, async () => localRunsCard(machine(), undefined)),
    ];
  }
  const draw = async () => {
    const count = machine().runs.length;
    const runs = tile(
      "Runs",
      shownCount(count),
      "of yours",
      sparkline(trended(poolTrends, "runs", count), 4),
    );
    const advice = [
      "No pool is up, so only this machine is shown. ",
      el("code", {}, "muster up"),
      " starts one.",
    ];
    return [
      el("div", { class: "tiles" }, runs, strainTiles("this machine", machine())),
      localRunsCard(machine(), nothingRuns()),
      el("p", { class: "quiet" }, machine().pool_problem ?? advice),
    ];
  };
  return [poller.live(1000, draw)];
}
