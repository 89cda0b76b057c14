// Finds calls and regions by their names, their functions or their lines.

import { showTrouble } from "../common/api.js";
import { button, el } from "../common/dom.js";
import { placeOf } from "./model.js";

/** @param {import("./view.js").App} app */
export function searchBox({ model, feed, view }) {
  const status = el("span", { class: "quiet", role: "status" });
  const field = el("input", {
    type: "search",
    placeholder: "Call, region or line",
    "aria-label": "Search",
  });
  /** @type {Set<number> | undefined} */
  let sought;

  function follow() {
    const words = view.look.search.trim().toLowerCase();
    const fits = (/** @type {import("./model.js").Context} */ { site }) =>
      site && `${site.name} ${site.function} ${placeOf(site)}`.toLowerCase().includes(words);
    sought = words ? new Set(model.contexts.filter(fits).map(({ id }) => id)) : undefined;
    field.value = view.look.search;
    status.textContent = sought?.size === 0 ? "no match" : "";
  }

  /** @param {boolean} backwards */
  async function visit(backwards) {
    if (!sought?.size) return;
    const { at, lane, from, to } = view.look;
    const ends = backwards ? [model.whole.to + 1, 0] : [0, 0];
    const next = (/** @type {number[]} */ [time, after]) =>
      feed.find([...(sought ?? [])], time, after, backwards);
    const found = (await next(lane < 0 ? [backwards ? to : from, 0] : [at, lane])) ?? (await next(ends));
    if (!found) return;
    // The axis stays as it is while the find can be seen on it.
    const isVisible = found[0] >= from && found[1] <= to && found[1] - found[0] > (to - from) / 300;
    view.set({ ...view.showing(...found), ...(isVisible ? { from, to } : {}) });
  }

  const step = (/** @type {boolean} */ backwards) => visit(backwards).catch(showTrouble);
  field.addEventListener("input", () => view.set({ search: field.value }));
  field.addEventListener("keydown", ({ key, shiftKey }) => key === "Enter" && step(shiftKey));
  view.watch(["search"], follow);
  follow();
  const buttons = [
    button("‹", () => step(true), { class: "icon", "aria-label": "Previous match" }),
    button("›", () => step(false), { class: "icon", "aria-label": "Next match" }),
  ];
  return { elements: [status, field, ...buttons], field, step, sought: () => sought };
}
