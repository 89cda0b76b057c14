// Cancel, hold and release.

import { callApi, showTrouble, troubleBanner } from "../common/api.js";
import { button, el } from "../common/dom.js";

/**
 * @param {"Cancel" | "Hold" | "Release"} verb
 * @param {import("./place.js").Subject} subject
 * @param {string} name What the job is called.
 */
export function changeButton(verb, subject, name) {
  const title = "job" in subject ? `job ${subject.job}` : `run ${subject.run}`;
  const order = JSON.stringify({ change: verb.toLowerCase(), ...subject });
  const data = { "data-order": order, "data-title": title, "data-name": name };
  const kind = verb === "Cancel" ? "danger" : undefined;
  return el("button", { type: "button", class: kind, "aria-label": `${verb} ${title}`, ...data }, verb);
}

/**
 * All that can be done to some tasks of one job.
 * @param {string} id
 * @param {import("./lists.js").Task[]} tasks
 */
export function taskButtons(id, tasks) {
  const open = tasks.filter((task) => !task.ended_at);
  const waiting = open.filter((task) => task.state !== "running");
  const make = (/** @type {"Cancel" | "Hold" | "Release"} */ verb) =>
    changeButton(verb, { job: id }, tasks[0].name);
  return el(
    "span",
    { class: "actions" },
    waiting.some((task) => !task.is_held_by_user) && make("Hold"),
    waiting.some((task) => task.is_held_by_user) && make("Release"),
    open.length > 0 && make("Cancel"),
  );
}

/**
 * @param {string} title
 * @param {string} name
 * @returns {Promise<boolean>}
 */
function isCancelMeant(title, name) {
  /** @type {HTMLDialogElement} */
  const dialog = el(
    "dialog",
    { class: "question", "aria-label": `Cancel ${title}?` },
    el("h2", {}, `Cancel ${title}?`),
    el("code", {}, name),
    el("p", { class: "quiet" }, "All of it that runs is ended, and all that waits is removed."),
    el(
      "div",
      { class: "actions" },
      button("Keep it", () => dialog.close(), { autofocus: true }),
      button("Cancel it", () => dialog.close("yes"), { class: "danger" }),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    }),
  );
}

/** Has every such button work from now on. @param {() => void} changed */
export function serveChanges(changed) {
  addEventListener("click", async ({ target }) => {
    const { order, title = "", name = "" } = target instanceof HTMLElement ? target.dataset : {};
    const body = order && JSON.parse(order);
    if (!body || (body.change === "cancel" && !(await isCancelMeant(title, name)))) return;
    troubleBanner.hidden = true;
    await callApi("change", {}, body).catch(showTrouble);
    changed();
  });
}
