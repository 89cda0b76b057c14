// Times the viewer in a browser: node bench/viewer.js TRACE, with `MUSTER` naming the binary. It prints JSON.

import { Account, launchBrowser, settled, withPage } from "../tests/browser/support.js";

const ZOOMS = 24;

/** From a key until the frame after the timeline and the open view have been drawn anew. */
function timeKey(key) {
  const start = performance.now();
  dispatchEvent(new KeyboardEvent("keydown", { key }));
  return new Promise((done) => {
    const finish = () => requestAnimationFrame(() => done(performance.now() - start));
    const watcher = new MutationObserver(
      () => document.body.ariaBusy === "false" && (watcher.disconnect(), finish()),
    );
    if (document.body.ariaBusy === "false") finish();
    else watcher.observe(document.body, { attributes: true });
  });
}

const [account, browser] = [new Account(), await launchBrowser()];
try {
  const beforeIndex = performance.now();
  await account.serve(["view", process.argv[2]]);
  const beforeStart = performance.now();
  const { address } = await account.serve(["view", process.argv[2]]);
  await withPage(browser, address, async (page) => {
    const [first, zooms] = [performance.now() - beforeStart, []];
    for (const key of [..."w".repeat(ZOOMS), ..."s".repeat(ZOOMS)]) {
      zooms.push(await page.evaluate(timeKey, key));
      await settled(page);
    }
    const { report } = await (await fetch(`${address}api/run`)).json();
    console.log(
      JSON.stringify({ events: report.event_count, index: beforeStart - beforeIndex, first, zooms }),
    );
  });
} finally {
  await Promise.all([browser.close(), account.close()]);
}
