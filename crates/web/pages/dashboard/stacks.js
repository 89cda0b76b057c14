// All ranks' stacks as one tree, read at a click.

import { callApi } from "../common/api.js";
import { button, card, el, emptyState, fill } from "../common/dom.js";
import { baseName } from "../common/format.js";

/**
 * @typedef {{ ranks: string, function: string, file: string, line: number, module: string, is_mpi_call: boolean,
 *   caller: string | null, recurs: boolean, branches: Branch[] }} Branch
 */

/**
 * A frame is set in from its caller only where the ranks part.
 * @param {Branch[]} branches
 * @returns {HTMLElement}
 */
function stackTree(branches) {
  const item = (/** @type {Branch} */ first) => {
    const chain = [first];
    for (let last = first; last.branches.length === 1; chain.push(last)) last = last.branches[0];
    const rest = chain[chain.length - 1].branches;
    return el("li", {}, chain.map(stackFrame), rest.length > 0 && stackTree(rest));
  };
  return el("ul", { class: "tree" }, branches.map(item));
}

/**
 * @param {Branch} frame
 * @param {number} position In its chain.
 */
function stackFrame(
  { ranks, function: name, file, line, module, is_mpi_call: isMpi, caller, recurs },
  position,
) {
  const where = [
    line > 0 ? `${baseName(file)}:${line}` : baseName(module),
    caller && `in ${caller}`,
    recurs && "again and again",
  ];
  return el(
    "div",
    { class: "frame" },
    position > 0
      ? el("span", { class: "quiet onward" }, "↳")
      : el("span", { class: "chip" }, /^[\d.]+$/.test(ranks) ? "rank " : "ranks ", el("b", {}, ranks)),
    el("code", { class: isMpi && "call" }, name || "(no name)"),
    el("span", { class: "quiet", title: file || module }, where.filter(Boolean).join(", ")),
  );
}

/** @param {import("./place.js").Subject} subject */
export function stacksCard(subject) {
  const [body, time] = [
    el("div", { class: "stacks", role: "status" }),
    el("span", { class: "quiet" }, "Each rank is stopped for a moment."),
  ];
  let isReading = false;
  const read = async () => {
    if (isReading) return;
    isReading = true;
    fill(time, "Reading…");
    try {
      const picture = await callApi("stacks", {}, subject);
      /** @type {(title: string, lines: string[]) => import("../common/dom.js").Child} */
      const part = (title, lines) =>
        lines.length > 0 &&
        el(
          "div",
          {},
          el("h3", {}, title),
          lines.map((it) => el("p", {}, it)),
        );
      const remarks = picture.remarks.map(
        (/** @type {{ ranks: string, text: string }} */ it) => `${it.ranks}: ${it.text}`,
      );
      fill(
        body,
        stackTree(picture.stacks),
        picture.other_threads.length > 0 &&
          el("div", {}, el("h3", {}, "Other threads"), stackTree(picture.other_threads)),
        part("Waiting", picture.waits),
        part("Pending messages", picture.pending),
        part("Remarks", remarks),
        part("Hosts that have not answered", picture.silent_hosts),
      );
      fill(time, `as at ${new Date().toLocaleTimeString("en", { hourCycle: "h23" })}`);
    } catch (error) {
      fill(body, emptyState("The stacks cannot be read.", /** @type {Error} */ (error).message));
      fill(time);
    }
    isReading = false;
  };
  const reader = button("Read the stacks", read);
  return { element: card("Stacks", [time, reader], body), reader, hasPicture: () => body.hasChildNodes() };
}
