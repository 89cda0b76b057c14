// POE's markers: a row of lights and a line of text for each rank.

import { callApi } from "../common/api.js";
import { card, el, emptyState } from "../common/dom.js";
import { baseName, counted } from "../common/format.js";
import { addressOf } from "./place.js";

/** @typedef {{ id: string, lights: (number | null)[], text: string }} RankLights */

const LAST_COLOUR = 102;
const MOST_LIGHTS_SHOWN = 8192;
const MOST_JOBS_LIT = 8;
/** Viridis, whose lightness rises all the way, so that its order shows to every eye. */
const RAMP = ["#440154", "#3b528b", "#21918c", "#5ec962", "#fde725"];

/**
 * @param {number | null | undefined} colour
 * @param {number} light
 */
function lamp(colour, light) {
  if (colour === null || colour === undefined)
    return el("i", { class: "lamp", title: `light ${light} is unset` });
  const along = (colour / (LAST_COLOUR + 1)) * (RAMP.length - 1);
  const [low, high] = RAMP.slice(Math.floor(along));
  const mix = `color-mix(in oklab, ${low}, ${high} ${Math.round(100 * (along % 1))}%)`;
  const style = `background:${mix};color:${colour > 48 ? "#000" : "#fff"}`;
  return el("i", { class: "lamp", title: `light ${light}`, style }, colour);
}

/** @param {RankLights[]} ranks */
export function lightBoard(ranks) {
  const width = ranks.reduce((most, rank) => Math.max(most, rank.lights.length), 1);
  const shown = ranks.slice(0, Math.min(512, MOST_LIGHTS_SHOWN / width));
  const row = (/** @type {RankLights} */ { id, lights, text }) =>
    el(
      "li",
      { "data-key": id },
      el("span", { class: "quiet" }, id),
      el(
        "span",
        { class: "lamps" },
        Array.from({ length: width }, (_, at) => lamp(lights[at], at)),
      ),
      el("span", {}, text),
    );
  const rest = ranks.length - shown.length;
  const more = rest > 0 && el("li", { class: "quiet" }, `muster watch shows ${counted(rest, "more rank")}.`);
  return el("ul", { class: "lights" }, shown.map(row), more);
}

/**
 * The user's latest jobs and runs that run.
 * @param {import("./parts.js").Machine} machine
 * @returns {Promise<import("./place.js").Subject[]>}
 */
async function ownSubjects({ pool, user, runs }) {
  const query = { search: `${user} running`, count: 200 };
  const lists = await Promise.all((pool ? ["runs", "queue"] : []).map((route) => callApi(route, query)));
  const jobs = lists
    .flatMap((list) => list.jobs)
    .filter((job) => job.user === user && job.state === "running");
  jobs.sort((first, second) => second.started_at.localeCompare(first.started_at));
  return [...runs.map(({ process }) => ({ run: process })).reverse(), ...jobs.map(({ id }) => ({ job: id }))];
}

/** @param {import("./parts.js").App} app */
export function lightsScreen({ poller, machine }) {
  // A long queue is slow to list, and must not slow the lights down.
  let known = ownSubjects(machine());
  poller.repeat(2000, async () => {
    const latest = known.catch(() => {}).then(() => ownSubjects(machine()));
    await latest.catch(() => {});
    known = latest;
  });
  const draw = async () => {
    const subjects = await known;
    const boards = subjects.slice(0, MOST_JOBS_LIT).map(async (subject) => {
      const { watch } = await callApi("live", subject);
      const name = "job" in subject ? `job ${subject.job}` : `run ${subject.run}`;
      const link = el("a", { href: addressOf(subject) }, "Its page");
      return (
        watch.ranks.length > 0 && card(`${baseName(watch.program)}, ${name}`, link, lightBoard(watch.ranks))
      );
    });
    const lit = (await Promise.all(boards)).filter(Boolean);
    const advice = [
      "Start one with ",
      el("code", {}, "MP_PMLIGHTS=4"),
      ", and have it call ",
      el("code", {}, "mpc_marker"),
      ".",
    ];
    const rest =
      subjects.length > MOST_JOBS_LIT &&
      `Only your ${MOST_JOBS_LIT} latest jobs are looked at. Each job's page has its lights.`;
    return [
      lit.length === 0 &&
        el("div", { class: "card" }, emptyState("No running job of yours has set a light.", advice)),
      ...lit,
      rest && el("p", { class: "quiet" }, rest),
    ];
  };
  return [poller.live(1000, draw)];
}
