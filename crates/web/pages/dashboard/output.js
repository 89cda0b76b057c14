// A job's output, as it comes.

import { callApi } from "../common/api.js";
import { button, card, el, emptyState, fill } from "../common/dom.js";
import { baseName, shownSize } from "../common/format.js";
import { isSelected, patch } from "./patch.js";

/** @typedef {{ rank: string | null, is_error: boolean, text: string }} OutputPiece */

/** A batch job's is read from a file, often on another node. */
const OUTPUT_PERIOD_MS = { run: 400, batch: 1000 };
const MOST_LINES = 2000;
/** A longer line goes on in another. */
const LONGEST_LINE = 4000;
const ESCAPE = String.fromCharCode(27);
/** What would colour a terminal, or move its cursor. */
const STEERING = new RegExp(`${ESCAPE}\\[[0-9;?]*[A-Za-z]`, "g");

class Scroll {
  element = el("div", {
    class: "output",
    role: "log",
    "aria-live": "off",
    "aria-label": "Lines",
    tabindex: 0,
  });
  /** Each writer's line that has not ended, and all that was written to it. @type {Map<string, { node: Text, raw: string }>} */
  #open = new Map();

  /** While the reader has scrolled back or selects, nothing is added. */
  get isHeld() {
    const { scrollTop, scrollHeight, clientHeight } = this.element;
    return (
      scrollHeight - scrollTop - clientHeight > 8 ||
      (isSelected(this.element) && this.element.childElementCount > 0)
    );
  }

  clear() {
    fill(this.element);
    this.#open.clear();
  }

  /**
   * @param {OutputPiece[]} pieces
   * @param {number} skippedBytes What came before them, and is lost.
   */
  add(pieces, skippedBytes) {
    if (skippedBytes > 0) {
      this.#open.clear();
      this.element.append(el("div", { class: "gap" }, `${shownSize(skippedBytes)} not shown`));
    }
    const parts = pieces.flatMap((piece) =>
      (piece.text.match(/[^\n]*\n|[^\n]+/g) ?? []).map((text) => ({ ...piece, text })),
    );
    if (parts.length > MOST_LINES) this.#open.clear();
    for (const part of parts.slice(-MOST_LINES)) this.#write(part);
    const excess = this.element.childElementCount - MOST_LINES;
    if (excess > 0 || parts.length > MOST_LINES) {
      for (let count = 0; count <= excess; count++) this.element.firstChild?.remove();
      this.element.prepend(el("div", { class: "gap" }, "earlier lines are not shown"));
    }
    if (parts.length > 0) this.toEnd();
  }

  toEnd() {
    this.element.scrollTop = this.element.scrollHeight;
  }

  /** @param {OutputPiece} part A line, or some of one. */
  #write({ rank, is_error: isError, text }) {
    const writer = `${rank} ${isError}`;
    let line = this.#open.get(writer);
    if (!line?.node.isConnected || line.raw.length > LONGEST_LINE) {
      line = { node: new Text(), raw: "" };
      this.element.append(
        el("div", { class: isError && "error", "data-rank": rank ?? undefined }, line.node),
      );
    }
    // A carriage return starts the line again, as a progress bar means it to.
    line.raw = (line.raw + text).replace(/^[^]*\r(?=[^\r\n])/, "");
    line.node.data = line.raw.replace(STEERING, "").replace(/[\r\n]/g, "");
    if (text.endsWith("\n")) this.#open.delete(writer);
    else this.#open.set(writer, line);
  }
}

/**
 * @param {import("./polling.js").Poller} poller
 * @param {import("./place.js").Subject} subject
 * @param {{ isBatch: boolean, hasEnded: () => boolean, lack: () => string }} job `lack` says why there may be no output.
 */
export function outputCard(poller, subject, { isBatch, hasEnded, lack }) {
  const [scroll, nothing, path] = [new Scroll(), el("div"), el("code", { class: "quiet clipped" })];
  let isComplete = false;
  let cursor = { source: "", from: 0, errors: false };
  const resume = button(
    "Paused: go to the end",
    () => {
      getSelection()?.removeAllRanges();
      scroll.toEnd();
      poller.refresh();
    },
    { hidden: true },
  );
  const errors = button(
    "Its file of errors",
    () => {
      cursor = { source: "", from: 0, errors: !cursor.errors };
      isComplete = false;
      errors.ariaPressed = String(cursor.errors);
      scroll.clear();
      poller.refresh();
    },
    { hidden: true, "aria-pressed": "false" },
  );

  poller.repeat(OUTPUT_PERIOD_MS[isBatch ? "batch" : "run"], async () => {
    const [asked, isLast] = [cursor, hasEnded()];
    resume.hidden = isComplete || !scroll.isHeld;
    if (scroll.isHeld) return !isComplete;
    try {
      const answer = await callApi("output", { ...subject, ...asked });
      if (asked !== cursor || scroll.isHeld) return true;
      if (answer.source !== cursor.source || answer.next < cursor.from) scroll.clear();
      cursor = { ...cursor, source: answer.source, from: answer.next };
      scroll.element.hidden = !scroll.element.hasChildNodes() && answer.pieces.length === 0;
      scroll.add(answer.pieces, answer.skipped_bytes);
      isComplete = isLast;
      errors.hidden = !answer.has_error_file;
      path.title = answer.path ?? "";
      patch(path, baseName(path.title));
      tell(scroll.element.hidden ? lack() : "");
    } catch (error) {
      scroll.element.hidden = !scroll.element.hasChildNodes();
      tell(/** @type {Error} */ (error).message);
    }
    return !isComplete;
  });

  /** @param {string} text */
  function tell(text) {
    if (nothing.textContent !== text) fill(nothing, text && emptyState("", text));
  }
  scroll.element.hidden = true;
  return card("Output", [path, errors, resume], scroll.element, nothing);
}
