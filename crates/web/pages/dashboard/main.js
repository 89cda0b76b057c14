// Puts the dashboard together, and shows the screen that the address names.

import { callApi, coalesced, showTrouble, troubleBanner } from "../common/api.js";
import { el, fill } from "../common/dom.js";
import { framePage, isShortcut, tabRow } from "../common/frame.js";
import { serveChanges } from "./actions.js";
import { formScreen } from "./form.js";
import { historyScreen } from "./history.js";
import { jobScreen } from "./job.js";
import { lightsScreen } from "./lights.js";
import { nodesScreen } from "./nodes.js";
import { patch } from "./patch.js";
import { addressOf, place } from "./place.js";
import { Poller } from "./polling.js";
import { queueScreen } from "./queue.js";
import { tracesScreen } from "./traces.js";

const SCREENS = [
  { id: "nodes", title: "Overview", make: nodesScreen },
  { id: "queue", title: "Queue", make: queueScreen },
  { id: "history", title: "History", make: historyScreen },
  { id: "lights", title: "Lights", make: lightsScreen },
  { id: "traces", title: "Traces", make: tracesScreen },
  { id: "submit", title: "New job", make: formScreen },
];
const DASHBOARD_KEYS = [
  [`1 to ${SCREENS.length}`, "Go to that tab."],
  ["←, →", "Move among the tabs."],
  ["/", "Search the queue or the history."],
  ["Tab, Enter", "Move among links and buttons, and use one."],
];

function startDashboard() {
  /** @type {import("./parts.js").Machine | undefined} */
  let machine;
  let [poller, shown, isCutOff] = [new Poller(), "", false];
  const go = (/** @type {string} */ page) => location.assign(addressOf({ page }));
  const tabs = tabRow("Pages", SCREENS, go);
  const [scope, body] = [el("div", { class: "scope" }), el("div", { class: "stack", role: "tabpanel" })];

  const show = () => {
    if (!machine) return;
    const { page, job, run } = place();
    const subject = job ? { job } : /^\d{1,9}$/.test(run ?? "") ? { run: Number(run) } : undefined;
    const screen = SCREENS.find(({ id }) => id === (job ? "queue" : page)) ?? SCREENS[0];
    // Most screens are different ones with a pool and without.
    const wanted = JSON.stringify([subject ?? screen.id, screen.id !== "submit" && !run && machine.pool]);
    if (wanted === shown) return poller.refresh();
    poller.close();
    [poller, shown] = [new Poller(), wanted];
    const app = { poller, machine: () => /** @type {import("./parts.js").Machine} */ (machine) };
    const title = subject ? (job ? `Job ${job}` : `Run ${run}`) : screen.title;
    tabs.mark(screen.id);
    document.title = `${title} · muster`;
    fill(body, subject ? jobScreen(app, subject) : screen.make(app)).ariaLabel = title;
    scrollTo(0, 0);
  };
  const survey = async () => {
    const last = machine;
    try {
      machine = await callApi("machine");
      if (isCutOff) troubleBanner.hidden = true;
      isCutOff = false;
    } catch (error) {
      if (!isCutOff) showTrouble(error);
      isCutOff = true;
    }
    if (!machine) return;
    const { pool, name, user } = machine;
    const chip = (/** @type {string} */ words, /** @type {string} */ value) =>
      el("span", { class: "chip" }, words, el("b", {}, value));
    patch(
      scope,
      pool ? chip("pool ", pool) : chip("machine ", name),
      chip("as ", user),
      el("span", { class: `badge ${isCutOff ? "bad" : "good"}` }, isCutOff ? "cut off" : "live"),
    );
    if (pool !== last?.pool) show();
  };

  framePage([tabs.element, scope], DASHBOARD_KEYS, body);
  const surveyor = new Poller();
  const refresh = () => [surveyor, poller].forEach((it) => it.refresh());
  surveyor.repeat(1000, survey);
  serveChanges(refresh);
  addEventListener(
    "hashchange",
    coalesced(async () => show()),
  );
  document.addEventListener("visibilitychange", refresh);
  addEventListener("keydown", (event) => {
    if (!isShortcut(event)) return;
    const [screen, search] = [SCREENS[Number(event.key) - 1], body.querySelector("input")];
    if (screen) go(screen.id);
    if (event.key !== "/" || !search) return;
    search.focus();
    event.preventDefault();
  });
}

startDashboard();
