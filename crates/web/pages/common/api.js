// Calls to the server, and what becomes of their failures.

import { button, el, fill } from "./dom.js";

export const troubleBanner = el("div", { class: "trouble", role: "alert", hidden: true });

/** @param {unknown} error */
export function showTrouble(error) {
  const text = error instanceof Error ? error.message : String(error);
  const dismiss = button("Dismiss", () => (troubleBanner.hidden = true));
  fill(troubleBanner, el("span", {}, text), dismiss).hidden = false;
}

/**
 * @param {string} route What follows `api/`.
 * @param {Record<string, string | number | boolean>} query
 * @param {unknown} [body] With one, it is a POST.
 * @returns {Promise<any>}
 */
export async function callApi(route, query = {}, body = undefined) {
  const fields = new URLSearchParams(Object.entries(query).map(([name, it]) => [name, String(it)]));
  const headers = { "Content-Type": "application/json" };
  const options = body === undefined ? {} : { method: "POST", headers, body: JSON.stringify(body) };
  const response = await fetch(`api/${route}?${fields}`, options).catch(() => {
    throw new Error("muster does not answer. Start it again, and open the address that it prints.");
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

let busyCount = 0;

/**
 * Gives a function that runs `work`. Calls that come while it runs make it run once more.
 * The page is marked as busy meanwhile, and a failure is shown.
 * @param {() => Promise<void>} work
 */
export function coalesced(work) {
  let [isRunning, isWanted] = [false, false];
  return async () => {
    isWanted = true;
    if (isRunning) return;
    isRunning = true;
    document.body.ariaBusy = String(++busyCount > 0);
    while (isWanted) {
      isWanted = false;
      await work().catch(showTrouble);
    }
    isRunning = false;
    document.body.ariaBusy = String(--busyCount > 0);
  };
}
