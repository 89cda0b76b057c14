// The flame graph: each frame is as wide as its time, under its caller.

import { card, el, fill } from "../common/dom.js";
import { shownShare, shownTime } from "../common/format.js";
import { chosenStacks, noStacks, stackChooser } from "./calls.js";
import { placeOf } from "./model.js";

/** @typedef {{ frame: import("./calls.js").Named, ns: number, heaviest: number, children: Map<string, Flame> }} Flame */

const FLAME_ROW = 21;
const THINNEST_SHARE = 0.002;

/** @param {import("./calls.js").Stack[]} stacks */
function flameOf(stacks) {
  const frame = { name: "all ranks", function: "", file: "", line: 0, colour: "paused" };
  /** @type {Flame} */
  const root = { frame, ns: 0, heaviest: 0, children: new Map() };
  for (const { frames, ns } of stacks) {
    let flame = root;
    root.ns += ns;
    for (const frame of frames) {
      const child = flame.children.get(frame.name) ?? { frame, ns: 0, heaviest: 0, children: new Map() };
      flame.children.set(frame.name, child);
      // A function leads to the line of its heaviest stack.
      if (ns > child.heaviest) [child.frame, child.heaviest] = [frame, ns];
      child.ns += ns;
      flame = child;
    }
  }
  return root;
}

/**
 * @param {import("./view.js").App} app
 * @returns {import("./view.js").Panel}
 */
export function flamePanel(app) {
  const [chooser, body, details] = ["beside", "flames", "details"].map((kind) => el("div", { class: kind }));

  /** @param {Flame[]} path From the root to the frame that gets the whole width. */
  function show(path) {
    const [root, focus] = [path[0], path[path.length - 1]];
    /** @type {HTMLElement[]} */
    const boxes = [];
    let depth = 0;
    const place = (/** @type {Flame[]} */ to, /** @type {number} */ left, /** @type {number} */ width) => {
      const { frame, ns, children } = to[to.length - 1];
      const title = `${frame.name}: ${shownTime(ns)}, ${shownShare(ns / root.ns)}`;
      const style = `left:${100 * left}%;width:${100 * width}%;top:${(to.length - 1) * FLAME_ROW}px;--tone:var(--${frame.colour})`;
      const click = () => show(to).focus();
      boxes.push(
        el(
          "button",
          { type: "button", class: frame.colour, title, "aria-label": title, style, click },
          frame.name,
        ),
      );
      depth = Math.max(depth, to.length);
      if (to.length < path.length) return place(path.slice(0, to.length + 1), 0, 1);
      for (const child of [...children.values()].sort((one, other) => other.ns - one.ns)) {
        if (child.ns / focus.ns >= THINNEST_SHARE) place([...to, child], left, child.ns / focus.ns);
        left += child.ns / focus.ns;
      }
    };
    place([root], 0, 1);
    fill(body, boxes).style.height = `${depth * FLAME_ROW}px`;
    const { name, file, line } = focus.frame;
    const visit = () => app.view.go({ tab: "source", file, line });
    fill(
      details,
      el("b", {}, name),
      el("span", {}, `${shownTime(focus.ns)}, summed over the ranks`),
      line > 0 && el("button", { type: "button", class: "link", click: visit }, placeOf(focus.frame)),
      path.length === 1 && el("span", { class: "quiet" }, "Click a frame to widen it."),
    );
    return boxes[path.length - 1];
  }

  async function update() {
    const root = flameOf(await chosenStacks(app));
    fill(chooser, stackChooser(app));
    if (root.ns > 0) show([root]);
    else fill(body, noStacks()).style.height = "";
  }
  return {
    id: "flame",
    title: "Flame graph",
    element: card("Flame graph", chooser, body, details),
    keys: ["start", "end", "by"],
    update,
  };
}
