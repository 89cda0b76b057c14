// Lists of jobs: their rows, their search and their pages.

import { card, el } from "../common/dom.js";
import { shownCount } from "../common/format.js";
import { changeButton, taskButtons } from "./actions.js";
import {
  badge,
  clipped,
  gauge,
  jobLink,
  listing,
  shownClock,
  shownNames,
  shownSpan,
  worded,
} from "./parts.js";
import { addressOf, amend, amended, place } from "./place.js";

/** @typedef {{ summary: string, tasks_ahead: number | null, expected_start_at: string | null, nodes: { name: string, summary: string }[] }} Why */
/**
 * @typedef {object} Job What a batch task and a pool's run have in common.
 * @property {string} id
 * @property {string} user
 * @property {string} state
 * @property {string | null} partition
 * @property {number} ranks
 * @property {string[]} nodes
 * @property {string} submitted_at
 * @property {string | null} started_at
 * @property {string | null} ended_at
 * @property {number | null} elapsed_seconds
 * @property {string | null} reason
 * @property {number | null} cpu_seconds
 * @property {number | null} peak_memory_bytes
 */
/** @typedef {Job & { command: string[], waits_for: string | null, status: number | null }} PoolRun */
/**
 * @typedef {Job & { job: number, step: number | null, name: string, step_name: string, class: string, account: string | null,
 *   is_held_by_user: boolean, time_limit_seconds: number | null, waited_seconds: number, restarts: number, exit_status: number | null }} Task
 */
/** @typedef {Task & { ids: string, task_count: number, why: Why | null }} QueueRow */

export const PAGE_ROWS = 50;

/** @param {Task} task */
export function titleOf({ name, step, step_name: stepName }) {
  return step === null || String(step) === stepName ? name : `${name}/${stepName}`;
}

/** @param {Task} task */
export function progressOf({ elapsed_seconds: elapsed, time_limit_seconds: limit }) {
  if (elapsed === null || !limit) return shownSpan(elapsed);
  return gauge(elapsed / limit, `${shownSpan(elapsed)} of ${shownSpan(limit)}`);
}

/**
 * @param {Why | null} why
 * @param {string} now By the server's clock.
 */
export function expectedStart(why, now) {
  if (!why?.expected_start_at) return "";
  const seconds = (Date.parse(why.expected_start_at) - Date.parse(now)) / 1000;
  const delay = seconds < 60 ? "within a minute" : `in ${shownSpan(60 * Math.round(seconds / 60))}`;
  return `${shownClock(why.expected_start_at)}, ${delay}`;
}

/** Batch tasks that run, and the pool's other jobs. @param {(Task | PoolRun)[]} jobs */
export function runningList(jobs) {
  const headings = ["job", "name", "user", "class", "state", ">ranks", "nodes", "time", ">"];
  return listing(
    headings,
    jobs,
    (job) => job.id,
    (job) => {
      const isTask = "name" in job;
      const name = isTask ? titleOf(job) : job.command.join(" ");
      return [
        jobLink(job.id),
        clipped(name),
        job.user,
        isTask ? job.class : el("span", { class: "quiet" }, "interactive"),
        badge(job.state),
        job.ranks,
        clipped((!isTask && job.waits_for) || shownNames(job.nodes)),
        isTask ? progressOf(job) : shownSpan(job.elapsed_seconds),
        isTask ? taskButtons(job.id, [job]) : changeButton("Cancel", { job: job.id }, name),
      ];
    },
  );
}

/**
 * @param {QueueRow[]} rows
 * @param {string} now
 */
export function waitingList(rows, now) {
  const headings = [
    "job",
    "name",
    "user",
    "class",
    "state",
    ">ranks",
    ">waited",
    "expected start",
    "why",
    ">",
  ];
  return listing(
    headings,
    rows,
    (row) => (row.task_count > 1 ? `${row.job} ${row.ids.split(/[-,]/).at(-1)}` : row.id),
    (row) => {
      const id = row.task_count > 1 ? String(row.job) : row.id;
      return [
        jobLink(id, row.ids),
        clipped(titleOf(row)),
        row.user,
        row.class,
        badge(row.state),
        row.ranks,
        shownSpan(row.waited_seconds),
        expectedStart(row.why, now) || el("span", { class: "quiet" }, "not known"),
        el("span", { class: "prose" }, worded(row.why?.summary ?? "")),
        taskButtons(id, [row]),
      ];
    },
  );
}

/**
 * @param {import("./parts.js").Machine} machine
 * @param {import("../common/dom.js").Child} otherwise What the card holds if there are none.
 */
export function localRunsCard({ runs }, otherwise) {
  const list = listing(
    ["process", "command", ">time", ">"],
    runs,
    (run) => run.process,
    ({ process: run, command, elapsed_seconds: elapsed }) => [
      el("a", { href: addressOf({ run }), class: "id" }, run),
      el("code", { class: "prose" }, command.replace(/^\S*\//, "")),
      shownSpan(elapsed),
      changeButton("Cancel", { run }, command),
    ],
  );
  const content = runs.length > 0 ? list : otherwise;
  return content && card("Your runs on this machine", undefined, content);
}

/** The rows that the address asks for. */
export function wantedRows() {
  const { first, search = "" } = place();
  return { first: Math.max(0, Math.trunc(Number(first)) || 0) % 1e9, count: PAGE_ROWS, search };
}

/** @param {string} hint */
export function searchBox(hint) {
  const input = () => amend({ search: box.value, first: 0 });
  /** @type {HTMLInputElement} */
  const box = el("input", { type: "search", "aria-label": "Search", placeholder: hint, input });
  box.value = place().search ?? "";
  return box;
}

/**
 * @param {number} total
 * @param {boolean} isExact If not, the total is only as far as has been looked.
 */
export function pager(total, isExact = true) {
  const { first } = wantedRows();
  if (first === 0 && total <= PAGE_ROWS) return undefined;
  const [from, to] = [Math.min(first + 1, total), Math.min(first + PAGE_ROWS, total)].map(shownCount);
  const link = (/** @type {string} */ label, /** @type {number} */ start) =>
    el("a", { href: amended({ first: start }), "data-key": label }, label);
  return el(
    "nav",
    { class: "pager", "aria-label": "Pages" },
    el("span", { class: "quiet" }, `${from}–${to}${isExact ? ` of ${shownCount(total)}` : ""}`),
    first > 0 && link("Previous", Math.max(0, Math.min(first, total) - PAGE_ROWS)),
    first + PAGE_ROWS < total && link("Next", first + PAGE_ROWS),
  );
}
