// Puts the viewer together.

import { coalesced, showTrouble } from "../common/api.js";
import { button, el, emptyState, fill } from "../common/dom.js";
import { baseName, counted, shownInstant, shownShare, shownTime } from "../common/format.js";
import { framePage, tabRow } from "../common/frame.js";
import { openFeed } from "./feeds.js";
import { findingsCard } from "./findings.js";
import { flamePanel } from "./flame.js";
import { graphPanel } from "./graph.js";
import { hostsPanel } from "./hosts.js";
import { messagesPanel } from "./messages.js";
import { Model } from "./model.js";
import { replayPanel } from "./replay.js";
import { sourcePanel } from "./source.js";
import { TIMELINE_KEYS, timelineCard } from "./timeline.js";
import { utilisationPanel } from "./utilisation.js";
import { View } from "./view.js";

/** @param {number | null} status */
function endingOf(status) {
  if (status === null) return "its end was not recorded";
  const known = { 124: "it ran past its timeout", 125: "muster ended it, as for a deadlock" }[status];
  return `${known ?? (status > 128 ? `a rank died of signal ${status - 128}` : "it failed")}: status ${status}`;
}

/** @param {import("./model.js").Run} run */
function facts({ report, duration }) {
  const chip = (/** @type {string} */ words, /** @type {string} */ value, title = "") =>
    el("span", { class: "chip", title }, words, el("b", {}, value));
  const { load_balance: balance, communication_efficiency: efficiency, exit_status: status } = report;
  return [
    chip("", counted(report.ranks.length, "rank")),
    chip("", shownTime(duration), "From the launch to the last rank's end"),
    report.has_events && chip("", counted(report.event_count, "event")),
    balance !== null &&
      chip("load balance ", shownShare(balance), "The ranks' mean time of computing, over the largest"),
    efficiency !== null &&
      chip(
        "communication efficiency ",
        shownShare(efficiency),
        "The largest time of computing, over the run's length",
      ),
    status !== 0 && el("span", { class: "chip failure" }, endingOf(status)),
  ];
}

/** Says what the sums are of. @param {View} view */
function rangeNote(view) {
  const note = el("div", { class: "beside range", role: "status" });
  const show = () => {
    const { selection } = view;
    if (!selection) return fill(note, el("span", { class: "quiet" }, "Sums are of the whole run."));
    const length = selection.to - selection.from;
    const [from, to] = [selection.from, selection.to].map((time) => shownInstant(time, length / 100));
    const words = el(
      "span",
      { class: "chip" },
      "selected ",
      el("b", {}, shownTime(length)),
      `, ${from} to ${to}`,
    );
    return fill(
      note,
      words,
      button("Zoom to it", () => view.set(selection)),
      button("Clear", () => view.set({ start: 0, end: 0 })),
    );
  };
  view.watch(["start", "end"], show);
  return show();
}

/** The tabs, of which only the chosen one does any work. @param {import("./view.js").App} app */
function panelArea(app) {
  const { view } = app;
  const makers = [
    utilisationPanel,
    messagesPanel,
    hostsPanel,
    flamePanel,
    graphPanel,
    sourcePanel,
    replayPanel,
  ];
  const panels = makers.map((make) => make(app));
  const tabs = tabRow("Views", panels, (tab) => view.set({ tab }));
  const body = el("div", { role: "tabpanel" });
  const chosen = () => panels.find(({ id }) => id === view.look.tab) ?? panels[0];
  const update = coalesced(async () => {
    const { id, title, element, update } = chosen();
    tabs.mark(id);
    if (!body.contains(element)) fill(body, element).ariaLabel = title;
    await update();
  });
  for (const panel of panels) view.watch(panel.keys, () => panel === chosen() && update());
  view.watch(["tab"], update);
  for (const name of ["resize", "themechange"]) addEventListener(name, () => body.isConnected && update());
  return {
    elements: [el("div", { class: "tabs" }, tabs.element, app.model.hasEvents && rangeNote(view)), body],
    update,
  };
}

async function startViewer() {
  const feed = openFeed();
  const model = new Model(await feed.run());
  const app = { model, feed, view: new View(model) };
  const [program = "a run", ...rest] = model.run.report.command;
  document.title = `${baseName(program)} · muster`;
  const timeline = model.hasEvents ? timelineCard(app) : undefined;
  const panels = panelArea(app);
  const summary =
    feed.finest !== null &&
    el(
      "p",
      { class: "card note summary" },
      `This page holds a summary, in which all within ${shownTime(feed.finest)} is summed up. `,
      el("code", {}, "muster view"),
      " on the trace shows every event.",
    );
  const top = [el("h1", {}, [program, ...rest].join(" ")), facts(model.run)];
  framePage(
    top,
    timeline ? TIMELINE_KEYS : [["Tab, ←, →", "Move among the views."]],
    summary,
    findingsCard(app),
    timeline?.element,
    panels.elements,
  );
  timeline?.start();
  await panels.update();
}

startViewer().catch((error) => {
  framePage([el("h1")], [], emptyState("The run cannot be shown."));
  showTrouble(error);
});
