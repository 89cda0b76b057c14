// What surrounds every page: its top bar, its theme, its tabs and its help.

import { troubleBanner } from "./api.js";
import { button, el, fill, table } from "./dom.js";

/** @typedef {import("./dom.js").Child} Child */

const THEME_KEY = "muster-theme";
const darkness = matchMedia("(prefers-color-scheme: dark)");

/** @param {string | null} theme Without one, the system's. */
function setTheme(theme) {
  document.documentElement.dataset.theme = theme ?? (darkness.matches ? "dark" : "light");
  dispatchEvent(new Event("themechange"));
}

/** A page that is opened from a file may have no storage. */
function storage() {
  try {
    return localStorage;
  } catch {
    return undefined;
  }
}

function switchTheme() {
  const theme = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
  storage()?.setItem(THEME_KEY, theme);
  setTheme(theme);
}

/**
 * Whether a key is meant for the page as a whole, and not for a field or the browser.
 * @param {KeyboardEvent} event
 */
export function isShortcut({ target, ctrlKey, metaKey, altKey }) {
  const isTyped = target instanceof Element && target.closest("input, textarea, select, dialog");
  return !isTyped && !ctrlKey && !metaKey && !altKey;
}

/**
 * Fills the page.
 * @param {(Child | Child[])[]} top What stands in the top bar.
 * @param {string[][]} keys Each key or gesture, and what it does.
 * @param {(Child | Child[])[]} content
 */
export function framePage(top, keys, ...content) {
  const followSystem = () => setTheme(storage()?.getItem(THEME_KEY) ?? null);
  darkness.addEventListener("change", followSystem);
  followSystem();

  const rows = keys.map(([key, effect]) => [el("kbd", {}, key), effect]);
  const help = el("dialog", { "aria-label": "Keys" }, el("h2", {}, "Keys"), table(["key", "effect"], rows));
  help.append(button("Close", () => help.close()));
  addEventListener("keydown", (event) => event.key === "?" && isShortcut(event) && help.showModal());
  const tools = [
    button("◐", switchTheme, { class: "icon", "aria-label": "Light or dark", title: "Light or dark" }),
    button("?", () => help.showModal(), { class: "icon", "aria-label": "Keys", title: "Keys" }),
  ];
  const head = el("header", { class: "top" }, el("span", { class: "brand" }, "muster"), ...top, tools);
  fill(document.body, head, troubleBanner, el("main", {}, ...content), help);
}

/**
 * A row of tabs, among which the arrow keys move. `mark` shows which one is chosen.
 * @param {string} label
 * @param {{ id: string, title: string }[]} entries
 * @param {(id: string) => void} choose
 */
export function tabRow(label, entries, choose) {
  const tabs = entries.map(({ id, title }) => button(title, () => choose(id), { role: "tab" }));
  const keydown = (/** @type {KeyboardEvent} */ event) => {
    const step = { ArrowLeft: tabs.length - 1, ArrowRight: 1 }[event.key];
    if (!step) return;
    const next = tabs[(tabs.findIndex((tab) => tab === event.target) + step) % tabs.length];
    next.focus();
    next.click();
    event.stopPropagation();
  };
  const mark = (/** @type {string} */ chosen) =>
    tabs.forEach((tab, at) => {
      tab.ariaSelected = String(entries[at].id === chosen);
      tab.tabIndex = entries[at].id === chosen ? 0 : -1;
    });
  return { element: el("nav", { role: "tablist", "aria-label": label, keydown }, tabs), mark };
}
