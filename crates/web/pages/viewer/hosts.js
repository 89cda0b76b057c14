// What the hosts did meanwhile, on the timeline's axis. All that ran on them counts.

import { seriesName } from "../common/canvas.js";
import { card, el, emptyState, fill, table } from "../common/dom.js";
import { shownCount, shownShare, shownSize } from "../common/format.js";
import { eachCell } from "./model.js";
import { STRIP_CELLS, strip } from "./strips.js";

/** @typedef {Record<string, number>} Reading */
/** @typedef {{ title: string, shown: (value: number) => string, isBinary?: boolean, most?: number, between: (before: Reading, after: Reading) => number }} Gauge */

/** With more hosts, a chart has their mean and their highest. */
const MOST_HOST_LINES = 8;

/** @param {string[]} names Counters, which add up. */
function rateOf(...names) {
  return (/** @type {Reading} */ before, /** @type {Reading} */ after) =>
    (1e9 * names.reduce((sum, name) => sum + Math.max(0, after[name] - before[name]), 0)) /
    (after.time_ns - before.time_ns);
}

const bytesEachSecond = (/** @type {number} */ bytes) => `${shownSize(bytes)}/s`;
const timesEachSecond = (/** @type {number} */ count) => `${shownCount(count)}/s`;

/** @type {Gauge[]} */
const GAUGES = [
  {
    ...{ title: "CPU", shown: shownShare, most: 1 },
    between: (...ends) =>
      rateOf("user_ms", "system_ms")(...ends) / (rateOf("user_ms", "system_ms", "idle_ms")(...ends) || 1),
  },
  { title: "Memory", shown: shownSize, isBinary: true, between: (_, after) => after.used_memory_bytes },
  { title: "Page faults", shown: timesEachSecond, between: rateOf("page_faults") },
  { title: "Pages read from disk", shown: timesEachSecond, between: rateOf("major_page_faults") },
  {
    title: "Network",
    shown: bytesEachSecond,
    isBinary: true,
    between: rateOf("received_bytes", "sent_bytes"),
  },
  { title: "Disk", shown: bytesEachSecond, isBinary: true, between: rateOf("read_bytes", "written_bytes") },
];

/**
 * The mean in each cell, or NaN where the host was not looked at.
 * @param {Reading[]} readings
 * @param {Gauge} gauge
 * @param {import("./model.js").Span} span
 * @param {number} cells
 */
function gaugeByCell(readings, gauge, span, cells) {
  const [sums, times] = [new Float64Array(cells), new Float64Array(cells)];
  for (const [position, after] of readings.slice(1).entries()) {
    const before = readings[position];
    eachCell(before.time_ns, after.time_ns, span, cells, (cell, { from, to }) => {
      const overlap = Math.min(to, after.time_ns) - Math.max(from, before.time_ns);
      if (overlap <= 0) return;
      sums[cell] += overlap * gauge.between(before, after);
      times[cell] += overlap;
    });
  }
  return sums.map((sum, cell) => sum / times[cell]);
}

/**
 * @param {import("./strips.js").Series[]} each
 * @returns {import("./strips.js").Series[]}
 */
function acrossHosts(each) {
  const combined = (/** @type {(values: number[]) => number} */ combine) =>
    each[0].values.map((_, cell) => {
      const known = each.map(({ values }) => values[cell]).filter(Number.isFinite);
      return known.length ? combine(known) : NaN;
    });
  return [
    {
      name: `mean of ${each.length} hosts`,
      colour: seriesName(0),
      values: combined((all) => all.reduce((sum, it) => sum + it) / all.length),
    },
    {
      name: "highest",
      colour: seriesName(1),
      values: combined((all) => all.reduce((most, it) => Math.max(most, it))),
    },
  ];
}

/**
 * @param {import("./view.js").App} app
 * @returns {import("./view.js").Panel}
 */
export function hostsPanel({ model, view }) {
  const hosts = model.run.hosts.filter(({ readings }) => readings.length > 1);
  const strips = GAUGES.map((gauge) => strip(view, { ...gauge, isStacked: false }));
  const means = el("div", { class: "scroll" });

  async function update() {
    if (!hosts.length) return;
    for (const [number, gauge] of GAUGES.entries()) {
      const each = hosts.map(({ name, readings }, at) => {
        return { name, colour: seriesName(at), values: gaugeByCell(readings, gauge, view.axis, STRIP_CELLS) };
      });
      strips[number].show({
        span: view.axis,
        series: each.length > MOST_HOST_LINES ? acrossHosts(each) : each,
        most: gauge.most,
      });
    }
    const mean = (/** @type {Reading[]} */ readings, /** @type {Gauge} */ gauge) => {
      const [value] = gaugeByCell(readings, gauge, view.range, 1);
      return Number.isFinite(value) ? gauge.shown(value) : "–";
    };
    const rows = hosts.map(({ name, readings }) => [name, ...GAUGES.map((gauge) => mean(readings, gauge))]);
    fill(means, table(["host", ...GAUGES.map(({ title }) => `>${title}`)], rows));
  }
  const nothing = card(
    "Hosts",
    null,
    emptyState(
      "This file has no readings of its hosts.",
      "A trace that muster has recorded has ten each second.",
    ),
  );
  const element = el(
    "div",
    { class: "stack low" },
    hosts.length ? [...strips.map((it) => it.element), card("Means", null, means)] : nothing,
  );
  return { id: "hosts", title: "Hosts", element, keys: ["from", "to", "start", "end"], update };
}
