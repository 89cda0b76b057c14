// Asking again and again, for as long as a screen is shown and its tab can be seen.

import { coalesced } from "../common/api.js";
import { el, emptyState } from "../common/dom.js";
import { worded } from "./parts.js";
import { patch } from "./patch.js";

/** @typedef {import("../common/dom.js").Child} Child */

/** After a slow answer it rests so many times as long, which spares a large pool's manager. */
const REST_FACTOR = 4;
const LONGEST_REST_MS = 30_000;

export class Poller {
  /** @type {(() => void)[]} */
  #wakers = [];
  #isClosed = false;

  /**
   * Runs `work` now and then each period, or only at a refresh once it has returned false.
   * @param {number} periodMs
   * @param {() => Promise<boolean | void>} work
   */
  repeat(periodMs, work) {
    let [timer, isRunning, isWanted] = [0, false, false];
    const run = async () => {
      clearTimeout(timer);
      isWanted = isRunning;
      if (isRunning || this.#isClosed || document.hidden) return;
      isRunning = true;
      const startMs = performance.now();
      const goesOn = await work().finally(() => (isRunning = false));
      const restMs = Math.min(LONGEST_REST_MS, REST_FACTOR * (performance.now() - startMs));
      if (isWanted || goesOn !== false) timer = setTimeout(run, isWanted ? 0 : Math.max(periodMs, restMs));
    };
    this.#wakers.push(run);
    coalesced(run)();
  }

  /**
   * An element that shows what `draw` gives each period. If that fails, the last picture stays under the reason.
   * @param {number} periodMs
   * @param {() => Promise<Child | Child[]>} draw
   * @param {() => boolean} goesOn
   */
  live(periodMs, draw, goesOn = () => true) {
    const [notice, body] = [el("div", { role: "status" }), el("div", { class: "stack" })];
    const element = el("div", { class: "live" }, notice, body);
    notice.append(el("p", { class: "loading" }, "Loading…"));
    this.repeat(periodMs, async () => {
      try {
        patch(body, await draw());
        patch(notice);
        body.classList.remove("stale");
        return goesOn();
      } catch (error) {
        const { message } = /** @type {Error} */ (error);
        const stale = el("p", { class: "notice" }, el("b", {}, "This is out of date: "), worded(message));
        const lack = el(
          "div",
          { class: "card failure" },
          emptyState("This cannot be shown now.", worded(message)),
        );
        patch(notice, body.hasChildNodes() ? stale : lack);
        body.classList.add("stale");
      }
    });
    return element;
  }

  refresh() {
    for (const wake of this.#wakers) wake();
  }

  close() {
    this.#isClosed = true;
  }
}
