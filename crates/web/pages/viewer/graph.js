// The call graph: one box for each function, in a column after those that call it.

import { card, el, fill, svg } from "../common/dom.js";
import { shownShare, shownTime } from "../common/format.js";
import { chosenStacks, noStacks, stackChooser } from "./calls.js";

/** @typedef {{ frame: import("./calls.js").Named, own: number, total: number, depth: number, x: number, y: number, callees: Map<Box, number> }} Box */

const MOST_BOXES = 40;
const BOX = { width: 188, height: 46, across: 250, down: 62, margin: 14 };
const LONGEST_NAME = 21;

/**
 * The functions with the most time. A call through one that is left out counts as direct.
 * @param {import("./calls.js").Stack[]} stacks
 */
function boxesOf(stacks) {
  /** @type {Map<string, Box>} */
  const all = new Map();
  for (const { frames, ns } of stacks.toSorted((one, other) => other.ns - one.ns)) {
    for (const [name, frame] of new Map(frames.map((it) => [it.name, it]))) {
      const box = all.get(name) ?? { frame, own: 0, total: 0, depth: 0, x: 0, y: 0, callees: new Map() };
      all.set(name, box);
      box.total += ns;
      box.own += name === frames.at(-1)?.name ? ns : 0;
    }
  }
  const boxes = [...all.values()].sort((one, other) => other.total - one.total).slice(0, MOST_BOXES);
  for (const { frames, ns } of stacks) {
    const chain = [...new Set(frames.map(({ name }) => all.get(name)))].flatMap((it) =>
      it && boxes.includes(it) ? [it] : [],
    );
    for (const [depth, box] of chain.entries()) {
      box.depth = Math.max(box.depth, depth);
      chain[depth - 1]?.callees.set(box, (chain[depth - 1].callees.get(box) ?? 0) + ns);
    }
  }
  return boxes;
}

/**
 * Puts each box near the height of its callers.
 * @param {Box[]} boxes
 */
function arrange(boxes) {
  const depths = [...new Set(boxes.map(({ depth }) => depth))].sort((one, other) => one - other);
  for (const [column, depth] of depths.entries()) {
    const wish = (/** @type {Box} */ box) => {
      const callers = boxes.filter((it) => it.depth < depth && it.callees.has(box));
      return callers.length ? Math.min(...callers.map(({ y }) => y)) : BOX.margin;
    };
    let floor = BOX.margin;
    for (const box of boxes
      .filter((it) => it.depth === depth)
      .sort((one, other) => wish(one) - wish(other))) {
      [box.x, box.y] = [BOX.margin + column * BOX.across, Math.max(floor, wish(box))];
      floor = box.y + BOX.down;
    }
  }
}

/**
 * @param {import("./view.js").View} view
 * @param {Box[]} boxes
 * @param {number} whole
 */
function graphOf(view, boxes, whole) {
  arrange(boxes);
  const edges = boxes.flatMap((caller) =>
    [...caller.callees].map(([callee, ns]) => {
      const [x, y, toY] = [caller.x + BOX.width, caller.y + BOX.height / 2, callee.y + BOX.height / 2];
      const d = `M${x} ${y}C${x + 34} ${y} ${callee.x - 40} ${toY} ${callee.x - 6} ${toY}`;
      const title = svg("title", {}, `${caller.frame.name} calls ${callee.frame.name}: ${shownTime(ns)}`);
      return svg(
        "path",
        { d, class: "edge", "stroke-width": 1 + (5 * ns) / whole, "marker-end": "url(#head)" },
        title,
      );
    }),
  );
  const nodes = boxes.map(({ frame: { name, colour, file, line }, own, total, x, y }) => {
    const visit = () => line && view.go({ tab: "source", file, line });
    const words = `${shownShare(total / whole)} in all, ${shownShare(own / whole)} itself`;
    const keydown = (/** @type {KeyboardEvent} */ { key }) => key === "Enter" && visit();
    return svg(
      "g",
      { class: "box", transform: `translate(${x} ${y})`, tabindex: 0, role: "link", click: visit, keydown },
      svg("title", {}, `${name}: ${shownTime(total)}`),
      svg("rect", { width: BOX.width, height: BOX.height, rx: 6 }),
      svg("rect", {
        x: 8,
        y: BOX.height - 7,
        width: ((BOX.width - 16) * total) / whole,
        height: 3,
        style: `fill:var(--${colour});stroke:none`,
      }),
      svg(
        "text",
        { x: 8, y: 17, class: "name" },
        name.length > LONGEST_NAME ? `${name.slice(0, LONGEST_NAME - 1)}…` : name,
      ),
      svg("text", { x: 8, y: 32 }, words),
    );
  });
  const marker = {
    id: "head",
    viewBox: "0 0 8 8",
    refX: 2,
    refY: 4,
    markerWidth: 8,
    markerHeight: 8,
    markerUnits: "userSpaceOnUse",
    orient: "auto",
  };
  const width = Math.max(...boxes.map(({ x }) => x)) + BOX.width + BOX.margin;
  const height = Math.max(...boxes.map(({ y }) => y)) + BOX.height + BOX.margin;
  return svg(
    "svg",
    { width, height },
    svg("marker", marker, svg("path", { d: "M0 0L8 4L0 8z" })),
    edges,
    nodes,
  );
}

/**
 * @param {import("./view.js").App} app
 * @returns {import("./view.js").Panel}
 */
export function graphPanel(app) {
  const [chooser, body] = ["beside", "graph"].map((kind) => el("div", { class: kind }));
  async function update() {
    const stacks = await chosenStacks(app);
    const [boxes, whole] = [boxesOf(stacks), stacks.reduce((sum, { ns }) => sum + ns, 0)];
    fill(chooser, stackChooser(app));
    fill(body, boxes.length ? graphOf(app.view, boxes, whole) : noStacks());
  }
  return {
    id: "graph",
    title: "Call graph",
    element: card("Call graph", chooser, body),
    keys: ["start", "end", "by"],
    update,
  };
}
