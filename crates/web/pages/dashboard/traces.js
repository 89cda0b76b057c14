// The traces and profiles that the user's runs have written.

import { callApi } from "../common/api.js";
import { card, el, emptyState } from "../common/dom.js";
import { baseName, shownSize } from "../common/format.js";
import { clipped, listing, shownClock } from "./parts.js";

/** @typedef {{ id: string, path: string, kind: string, command: string[], host: string, job: string | null, started_at: string, bytes: number | null }} TraceNote */

/**
 * @param {TraceNote} trace
 * @param {string} label
 */
export function traceLink({ id, path, bytes, host }, label, kind = "") {
  if (bytes !== null)
    return el("a", { href: `trace/${id}/`, class: kind, title: path, "data-key": id }, label);
  const title = `${path} was written on ${host}, and this machine has no such file`;
  return el("span", { class: "quiet", title, "data-key": id }, `${baseName(path)} is not on this machine`);
}

/** @param {import("./parts.js").App} app */
export function tracesScreen({ poller }) {
  const draw = async () => {
    /** @type {{ traces: TraceNote[] }} */
    const { traces } = await callApi("traces");
    const list = listing(
      ["file", "kind", "command", "job", ">started", ">size", "folder"],
      traces,
      (it) => it.id,
      (it) => [
        traceLink(it, baseName(it.path)),
        it.kind,
        clipped(it.command.join(" ")),
        it.job ?? "–",
        shownClock(it.started_at),
        it.bytes === null ? "–" : shownSize(it.bytes),
        clipped(it.path.slice(0, it.path.lastIndexOf("/") + 1)),
      ],
    );
    const command = el("code", {}, "muster run --trace FILE --profile FILE");
    const nothing = emptyState("No run of yours has been recorded here.", command, " records one.");
    return card("Your traces and profiles", undefined, traces.length > 0 ? list : nothing);
  };
  return [poller.live(3000, draw)];
}
