// The findings, each of which leads to its worst moment and its line.

import { button, card, el, emptyState } from "../common/dom.js";
import { shownShare } from "../common/format.js";
import { placeOf } from "./model.js";

/** So many are shown until the rest are asked for. */
const FIRST_FINDINGS = 3;

/** @param {import("./view.js").App} app */
export function findingsCard({ model, view }) {
  const { findings, notes } = model.run.report;
  const items = findings.map(({ text, advice, share, location }, number) => {
    const visit = () => {
      const moment = model.run.moments[number];
      const place = location?.line ? { tab: "source", file: location.file, line: location.line } : {};
      view.go({ ...(moment ? view.showing(moment.from, moment.to, moment.lane) : {}), ...place });
    };
    return el(
      "button",
      { type: "button", class: "finding", click: visit, hidden: number >= FIRST_FINDINGS },
      el("span", { class: "cost" }, shownShare(share), el("small", {}, "of all ranks' time")),
      el("span", {}, el("span", { class: "what" }, text), el("span", { class: "quiet" }, advice)),
      location?.line ? el("code", {}, placeOf(location)) : null,
    );
  });
  const more = button(`Show all ${findings.length}`, () => {
    items.forEach((item) => (item.hidden = false));
    more.remove();
  });
  const nothing = model.run.report.call_sites.length
    ? emptyState("Nothing stands out.", "No wait or imbalance takes much of this run's time.")
    : emptyState("No call of MPI's or PVM's was recorded.");
  return card(
    "Findings",
    findings.length > FIRST_FINDINGS && more,
    findings.length ? el("div", { class: "findings" }, items) : nothing,
    notes.map((note) => el("p", { class: "note" }, `Note: ${note}.`)),
  );
}
