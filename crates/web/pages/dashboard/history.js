// What has run, and what each user has had.

import { callApi } from "../common/api.js";
import { roundStep, seriesName } from "../common/canvas.js";
import { card, el, emptyState, svg, swatch } from "../common/dom.js";
import { shownCount, shownShare, shownSize, threeDigits } from "../common/format.js";
import { pager, searchBox, titleOf, wantedRows } from "./lists.js";
import {
  badge,
  choices,
  clipped,
  gauge,
  jobLink,
  listing,
  shownClock,
  shownSpan,
  withoutPool,
} from "./parts.js";
import { amended, place } from "./place.js";

/** @typedef {{ user: string, jobs: number, failed_jobs: number, slot_seconds: number, cpu_seconds: number, waited_seconds: number, slots: number[] }} UserUsage */
/** @typedef {{ from: string, to: string, is_partial: boolean, users: UserUsage[] }} Usage */

const PERIOD_MINUTES = { "10 min": 10, "1 h": 60, "24 h": 1440, "7 days": 10_080, "30 days": 43_200 };
/** The users after these share one colour. */
const MOST_COLOURED = 7;

/** @param {number} position */
const userColour = (position) => (position < MOST_COLOURED ? seriesName(position) : "paused");

/** Columns of slots in use, stacked by user. @param {Usage} usage */
function usageChart({ from, to, users }) {
  const [fromMs, partCount] = [Date.parse(from), users[0].slots.length];
  const timeAt = (/** @type {number} */ share) => shownClock(fromMs + share * (Date.parse(to) - fromMs));
  const totals = users[0].slots.map((_, part) => users.reduce((all, it) => all + it.slots[part], 0));
  const step = roundStep(Math.max(...totals, 0.001) / 4);
  const stepCount = Math.max(1, Math.ceil(Math.max(...totals) / step - 1e-9));
  const top = step * stepCount;
  const column = (/** @type {number} */ total, /** @type {number} */ part) => {
    let y = top;
    const own = users.slice(0, MOST_COLOURED).map((it) => it.slots[part]);
    const heights = [...own, total - own.reduce((all, it) => all + it, 0)];
    const blocks = heights.map((height, position) => {
      const style = `fill:var(--${userColour(position)})`;
      return height > 1e-9 && svg("rect", { x: part + 0.07, width: 0.86, y: (y -= height), height, style });
    });
    const lines = own.flatMap((it, position) =>
      it > 0 ? [`${users[position].user}: ${threeDigits(it)}`] : [],
    );
    return svg("g", {}, svg("title", {}, [timeAt(part / partCount), ...lines].join("\n")), blocks);
  };
  const levels = Array.from({ length: stepCount + 1 }, (_, at) => top - at * step);
  const label = `Slots in use over time, at most ${threeDigits(Math.max(...totals))}`;
  return el(
    "figure",
    { class: "chart" },
    el(
      "div",
      { class: "levels" },
      levels.map((level) => el("span", {}, threeDigits(Math.abs(level)))),
    ),
    svg(
      "svg",
      { viewBox: `0 0 ${partCount} ${top}`, preserveAspectRatio: "none", role: "img", "aria-label": label },
      levels.map((y) => svg("line", { x1: 0, x2: partCount, y1: y, y2: y })),
      totals.map(column),
    ),
    el(
      "div",
      { class: "times" },
      [0, 0.25, 0.5, 0.75, 1].map((share) => el("span", {}, timeAt(share))),
    ),
  );
}

async function drawUsage() {
  const minutes = Object.values(PERIOD_MINUTES).find((it) => String(it) === place().minutes) ?? 60;
  /** @type {Usage} */
  const usage = await callApi("usage", { minutes });
  const { users } = usage;
  const periods = choices(
    "Period",
    Object.entries(PERIOD_MINUTES).map(([title, it]) => ({
      title,
      href: amended({ minutes: it }),
      isChosen: it === minutes,
    })),
  );
  if (users.length === 0) {
    return card(
      "Slots in use",
      periods,
      emptyState("Nothing has run in this period.", "Choose a longer one."),
    );
  }
  const whole = users.reduce((all, it) => all + it.slot_seconds, 0);
  const list = listing(
    ["user", "share", ">slot time", ">CPU time of ended jobs", ">jobs", ">unsuccessful", ">mean wait"],
    users,
    (it) => it.user,
    (it) => {
      const [colour, share] = [userColour(users.indexOf(it)), it.slot_seconds / whole];
      return [
        [swatch(`var(--${colour})`), it.user],
        gauge(share, shownShare(share), colour),
        ...[it.slot_seconds, it.cpu_seconds].map(shownSpan),
        ...[it.jobs, it.failed_jobs].map(shownCount),
        shownSpan(it.waited_seconds / it.jobs),
      ];
    },
  );
  const caveat = usage.is_partial && el("span", { class: "quiet" }, "Only the last 10,000 jobs are counted.");
  return [card("Slots in use", [caveat, periods], usageChart(usage)), card("Use by user", undefined, list)];
}

async function drawEnded() {
  const [wanted, showsRuns] = [wantedRows(), place().kind === "runs"];
  /** @type {{ jobs: (import("./lists.js").Task | import("./lists.js").PoolRun)[], total: number }} */
  const { jobs, total } = await callApi(showsRuns ? "runs" : "history", { ...wanted, ended: true });
  const kinds = choices("Kind", [
    { title: "Batch jobs", href: amended({ kind: "", first: 0 }), isChosen: !showsRuns },
    { title: "Interactive runs", href: amended({ kind: "runs", first: 0 }), isChosen: showsRuns },
  ]);
  const list = listing(
    ["job", "name", "user", "state", ">status", ">ended", ">time", ">CPU time", ">peak memory", "note"],
    jobs,
    (job) => job.id,
    (job) => [
      jobLink(job.id),
      clipped("name" in job ? titleOf(job) : job.command.join(" ")),
      job.user,
      badge(job.state),
      ("name" in job ? job.exit_status : job.status) ?? "–",
      shownClock(job.ended_at),
      shownSpan(job.elapsed_seconds),
      shownSpan(job.cpu_seconds || null),
      job.peak_memory_bytes ? shownSize(job.peak_memory_bytes) : "–",
      clipped(job.reason ?? ""),
    ],
  );
  const nothing = wanted.search
    ? emptyState("No job matches.", "The search covers the last 10,000.")
    : emptyState("None has ended yet.");
  return [
    el("div", { class: "summary" }, kinds, pager(total, showsRuns || Boolean(wanted.search))),
    card("Ended", undefined, jobs.length > 0 ? list : nothing),
  ];
}

/** @param {import("./parts.js").App} app */
export function historyScreen({ poller, machine }) {
  if (!machine().pool) return [withoutPool("history")];
  const ended = el(
    "div",
    { class: "searched" },
    searchBox("Search jobs, users, states"),
    poller.live(3000, drawEnded),
  );
  return [poller.live(10_000, drawUsage), ended];
}
