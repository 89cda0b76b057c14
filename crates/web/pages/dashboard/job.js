// One job's page, or one run's.

import { callApi } from "../common/api.js";
import { card, el, emptyState } from "../common/dom.js";
import { baseName, counted, shownCount, shownSize } from "../common/format.js";
import { changeButton, taskButtons } from "./actions.js";
import { lightBoard } from "./lights.js";
import { expectedStart, progressOf, titleOf } from "./lists.js";
import { outputCard } from "./output.js";
import {
  badge,
  clipped,
  factList,
  jobLink,
  listing,
  shownClock,
  shownNames,
  shownSpan,
  worded,
} from "./parts.js";
import { addressOf } from "./place.js";
import { CpuMeter, hostsCard, ranksCard } from "./ranks.js";
import { stacksCard } from "./stacks.js";
import { traceLink } from "./traces.js";

/** @typedef {import("../common/dom.js").Child} Child */
/** @typedef {import("./lists.js").Task} Task */
/**
 * @typedef {object} Standing What the rest of the page goes by.
 * @property {"unknown" | "several" | "waiting" | "running" | "ended"} phase
 * @property {boolean} isOwn
 * @property {boolean} isBatch
 * @property {(links: Child[]) => Child[]} draw Gives the top of the page, with the links to the job's traces.
 */

/**
 * @param {string} title
 * @param {string} name
 * @param {string | undefined} state
 * @param {Child[]} buttons
 * @param {Child} facts
 */
function headCard(title, name, state, buttons, facts) {
  const line = [
    el("h1", {}, title),
    clipped(name),
    state && badge(state),
    el("span", { class: "actions" }, buttons),
  ];
  return el("section", { class: "card head", "aria-label": "Summary" }, el("header", {}, line), facts);
}

/**
 * @param {import("./lists.js").Why} why
 * @param {string} now
 */
function whyCard(why, now) {
  /** @type {Map<string, string[]>} */
  const alike = new Map();
  for (const { name, summary } of why.nodes) alike.set(summary, [...(alike.get(summary) ?? []), name]);
  const facts = factList([
    ["expected start", expectedStart(why, now) || "not known"],
    [
      "ahead of it",
      why.tasks_ahead !== null && (why.tasks_ahead ? counted(why.tasks_ahead, "task") : "nothing"),
    ],
  ]);
  const nodes = listing(
    ["nodes", "each"],
    [...alike],
    ([text]) => text,
    ([text, names]) => [shownNames(names, 8), el("span", { class: "prose" }, text)],
  );
  return card(
    "Why it waits",
    undefined,
    el("p", { class: "verdict" }, worded(`It ${why.summary}.`)),
    facts,
    alike.size > 0 && nodes,
  );
}

/** @param {Task | import("./lists.js").PoolRun} job */
function jobFacts(job) {
  const task = "name" in job ? job : undefined;
  return factList([
    ["user", job.user],
    ["class", task?.class],
    ["partition", job.partition],
    ["account", task?.account],
    ["ranks", job.ranks],
    ["nodes", job.nodes.length > 0 && shownNames(job.nodes, 6)],
    ["submitted", shownClock(job.submitted_at)],
    ["waited", task && shownSpan(task.waited_seconds)],
    ["time", job.started_at && (task && !job.ended_at ? progressOf(task) : shownSpan(job.elapsed_seconds))],
    ["limit", !job.started_at && task?.time_limit_seconds ? shownSpan(task.time_limit_seconds) : ""],
    ["restarts", task?.restarts || ""],
    ["ended", job.ended_at && shownClock(job.ended_at)],
    ["exit status", "name" in job ? job.exit_status : job.status],
    ["CPU time", job.ended_at && job.cpu_seconds ? shownSpan(job.cpu_seconds) : ""],
    ["peak memory", job.ended_at && job.peak_memory_bytes ? shownSize(job.peak_memory_bytes) : ""],
    ["note", job.reason ?? ("name" in job ? "" : job.waits_for)],
  ]);
}

/**
 * @param {Task[]} tasks
 * @param {number} count How many there are in all.
 */
function tasksCard(tasks, count) {
  const list = listing(
    ["task", "name", "state", ">status", "nodes", "time", ">"],
    tasks,
    (it) => it.id,
    (it) => [
      jobLink(it.id),
      clipped(titleOf(it)),
      badge(it.state),
      it.exit_status ?? "–",
      shownNames(it.nodes),
      progressOf(it),
      taskButtons(it.id, [it]),
    ],
  );
  const scope =
    count > tasks.length ? `the first ${tasks.length} of ${shownCount(count)}` : counted(count, "task");
  return card("Tasks", el("span", { class: "quiet" }, scope), list);
}

/**
 * @param {string} headline
 * @param {string} advice
 * @returns {Standing}
 */
function unknownStanding(headline, advice) {
  const link = el("a", { href: addressOf({ page: "nodes" }) }, "See what runs.");
  const draw = (/** @type {Child[]} */ links) => [
    el("div", { class: "card" }, emptyState(headline, advice, " ", link, " ", links)),
  ];
  return { phase: "unknown", isOwn: true, isBatch: false, draw };
}

/**
 * @param {string} id
 * @param {import("./parts.js").Machine} machine
 * @returns {Promise<Standing>}
 */
async function jobStanding(id, { pool, user, time }) {
  if (!pool) return unknownStanding(`There is no job ${id}.`, "No pool is up.");
  /** @type {{ tasks: Task[], task_count: number, why: import("./lists.js").Why | null, run: import("./lists.js").PoolRun | null }} */
  const { tasks, task_count: count, why, run } = await callApi("job", { job: id });
  const [job, title] = [run ?? tasks.at(0), `Job ${id}`];
  if (!job) return unknownStanding(`The pool has no job ${id}.`, "Its history may no longer go back so far.");
  const name = "name" in job ? (count > 1 ? job.name : titleOf(job)) : job.command.join(" ");
  const draw = (/** @type {Child[]} */ links) => {
    const buttons = run ? !run.ended_at && changeButton("Cancel", { job: id }, name) : taskButtons(id, tasks);
    const shared = factList([
      ["user", job.user],
      ["submitted", shownClock(job.submitted_at)],
    ]);
    return [
      headCard(
        title,
        name,
        count > 1 ? undefined : job.state,
        [...links, buttons],
        count > 1 ? shared : jobFacts(job),
      ),
      why && whyCard(why, time),
      count > 1 && tasksCard(tasks, count),
    ];
  };
  const phase =
    count > 1 ? "several" : job.ended_at ? "ended" : job.state === "running" ? "running" : "waiting";
  return { phase, isOwn: job.user === user, isBatch: !run, draw };
}

/**
 * @param {number} run
 * @param {import("./parts.js").Machine} machine
 * @returns {Promise<Standing>}
 */
async function runStanding(run, machine) {
  /** @type {import("./ranks.js").Live} */
  const { state, status, watch } = await callApi("live", { run });
  if (state === "not-found")
    return unknownStanding(`You have no run of process ${run}.`, "It may have ended.");
  const listed = machine.runs.find(({ process }) => process === run);
  const [name, hasEnded] = [baseName(watch.program), state === "ended"];
  const word = !hasEnded ? "running" : status === null ? "ended" : status === 0 ? "finished" : "failed";
  const facts = factList([
    ["ranks", watch.rank_count || ""],
    ["time", !hasEnded && listed && shownSpan(listed.elapsed_seconds)],
    ["exit status", status],
    ["command", listed && el("code", {}, listed.command.replace(/^\S*\//, ""))],
  ]);
  const draw = (/** @type {Child[]} */ links) => [
    headCard(`Run ${run}`, name, word, [...links, !hasEnded && changeButton("Cancel", { run }, name)], facts),
  ];
  return { phase: hasEnded ? "ended" : "running", isOwn: true, isBatch: false, draw };
}

/** Why a job may have no output to show. @param {Standing} standing */
function lackOfOutput({ phase, isBatch }) {
  if (phase === "waiting") return "It has not started.";
  if (phase === "running") return "It has written nothing yet.";
  return isBatch
    ? "It has left no output."
    : "A run's output goes to where it was typed, and is not kept once it has ended.";
}

/**
 * @param {import("./parts.js").App} app
 * @param {import("./place.js").Subject} subject
 */
export function jobScreen({ poller, machine }, subject) {
  let standing = unknownStanding("", "");
  /** @type {import("./traces.js").TraceNote[]} */
  let traces = [];
  const [meter, stacks, output] = [new CpuMeter(), stacksCard(subject), el("div", { class: "stack" })];
  const hasEnded = () => standing.phase === "ended";
  stacks.element.hidden = true;

  const drawHead = async () => {
    const last = standing.phase;
    standing = await ("job" in subject
      ? jobStanding(subject.job, machine())
      : runStanding(subject.run, machine()));
    const { phase, isOwn, isBatch } = standing;
    output.className = `stack ${phase}`;
    stacks.reader.hidden = phase !== "running" || !isOwn;
    stacks.element.hidden = stacks.reader.hidden && !stacks.hasPicture();
    if (!output.hasChildNodes() && phase !== "unknown" && phase !== "several") {
      const refusal = emptyState("", "Only its owner sees its output here.");
      const lack = () => lackOfOutput(standing);
      output.append(
        isOwn ? outputCard(poller, subject, { isBatch, hasEnded, lack }) : card("Output", undefined, refusal),
      );
    }
    if (phase !== last) poller.refresh();
    const label = (/** @type {import("./traces.js").TraceNote} */ it) =>
      traces.length > 2 ? baseName(it.path) : `Open the ${it.kind}`;
    return standing.draw(traces.slice(0, 6).map((it) => traceLink(it, label(it), "button")));
  };
  const drawLive = async () => {
    if (standing.phase !== "running") return undefined;
    /** @type {import("./ranks.js").Live} */
    const live = await callApi("live", subject);
    const { hosts, ranks: lights } = live.watch;
    const sides = [
      lights.length > 0 && card("Lights", undefined, lightBoard(lights)),
      hosts.length > 0 && hostsCard(hosts),
    ];
    return [
      ranksCard(live, meter.read(live.ranks)),
      sides.some(Boolean) && el("div", { class: "columns wide" }, sides),
    ];
  };
  poller.repeat(3000, async () => {
    if ("job" in subject && standing.phase !== "running" && !hasEnded()) return true;
    const [isLast, known] = [hasEnded(), JSON.stringify(traces.map((it) => it.id))];
    // The top of the page says what is amiss.
    traces = (await callApi("traces", subject).catch(() => ({ traces }))).traces;
    if (known !== JSON.stringify(traces.map((it) => it.id))) poller.refresh();
    return !isLast;
  });
  return [
    poller.live(1000, drawHead, () => !hasEnded()),
    output,
    poller.live(1000, drawLive, () => !hasEnded()),
    stacks.element,
  ];
}
