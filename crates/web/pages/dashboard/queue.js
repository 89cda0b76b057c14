// The queue: what runs, what waits and why, and the classes.

import { callApi } from "../common/api.js";
import { card, el, emptyState } from "../common/dom.js";
import { shownCount } from "../common/format.js";
import { pager, runningList, searchBox, waitingList, wantedRows } from "./lists.js";
import { clipped, gauge, listing, shownSpan, withoutPool } from "./parts.js";
import { addressOf } from "./place.js";

/**
 * @typedef {{ name: string, description: string, is_default: boolean, priority: number, partition: string,
 *   max_time_seconds: number | null, slots: number, slots_free: number, running: number, waiting: number }} JobClass
 */

async function drawClasses() {
  /** @type {{ classes: JobClass[] }} */
  const { classes } = await callApi("classes");
  const list = listing(
    ["class", "partition", ">priority", ">longest time", "slots taken", ">running", ">waiting", "note"],
    classes,
    (it) => it.name,
    (it) => [
      it.name,
      it.partition,
      it.priority,
      shownSpan(it.max_time_seconds),
      gauge(1 - it.slots_free / it.slots, `${it.slots - it.slots_free} / ${it.slots}`),
      shownCount(it.running),
      shownCount(it.waiting),
      clipped([it.is_default && "the default", it.description].filter(Boolean).join("; ")),
    ],
  );
  return card("Classes", undefined, list);
}

/** @param {import("./parts.js").App} app */
export function queueScreen({ poller, machine }) {
  if (!machine().pool) return [withoutPool("queue")];
  const draw = async () => {
    const wanted = wantedRows();
    const [queue, runs] = await Promise.all([callApi("queue", wanted), callApi("runs", wanted)]);
    /** @type {import("./lists.js").QueueRow[]} */
    const rows = queue.jobs;
    const running = [...rows.filter((row) => row.state === "running"), ...runs.jobs];
    const waiting = rows.filter((row) => row.state !== "running");
    const chips = Object.entries(queue.states).map(([state, count]) =>
      el("span", { class: "chip", "data-key": state }, el("b", {}, shownCount(count)), ` ${state}`),
    );
    const link = el("a", { href: addressOf({ page: "submit" }) }, "Submit a job");
    const nothing = wanted.search
      ? emptyState("No job matches.", "The search covers ids, names, users, classes, states and nodes.")
      : emptyState("The queue is empty.", link, ", or type ", el("code", {}, "muster submit job.cmd"), ".");
    return [
      el("div", { class: "summary" }, chips, pager(Math.max(queue.total, runs.total))),
      running.length > 0 && card("Running", undefined, runningList(running)),
      waiting.length > 0 && card("Waiting", undefined, waitingList(waiting, machine().time)),
      running.length + waiting.length === 0 && el("div", { class: "card", "data-key": "nothing" }, nothing),
    ];
  };
  const list = el(
    "div",
    { class: "searched" },
    searchBox("Search jobs, users, nodes"),
    poller.live(2000, draw),
  );
  return [list, poller.live(5000, drawClasses)];
}
