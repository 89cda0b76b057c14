// `muster view`, served and as a single file.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync, readdirSync, statSync } from "node:fs";
import { request } from "node:http";
import { after, before, describe, test } from "node:test";
import { pathToFileURL } from "node:url";

import { Account, launchBrowser, settled, source, withPage } from "./support.js";

const STORY = source("tests/programs/pages/story.c");
const MARKUP = "<img src=x onerror=alert(1)>";
const TABS = ["Utilisation", "Messages", "Hosts", "Flame graph", "Call graph", "Source", "Replay"];
const lineOf = (words) =>
  readFileSync(STORY, "utf8")
    .split("\n")
    .findIndex((it) => it.includes(words)) + 1;

const account = new Account();
const addresses = {};
let browser;

before(async () => {
  account.muster("run", "-n", "3", "--trace", "t", "--profile", "p", STORY, MARKUP);
  account.muster("view", "t", "-o", "t.html");
  addresses.served = (await account.serve(["view", "t"])).address;
  addresses["in one file"] = pathToFileURL(account.path("t.html")).href;
  browser = await launchBrowser();
});
after(() => Promise.all([browser?.close(), account.close()]));

async function show(page, tab) {
  await page.getByRole("tab", { name: tab }).click();
  await settled(page);
}

async function press(page, ...keys) {
  for (const key of keys) await page.keyboard.press(key).then(() => settled(page));
}

/** The fields of the address, once `holds` does of them. */
async function look(page, holds) {
  await page.waitForURL((url) => holds(Object.fromEntries(new URLSearchParams(url.hash.slice(1)))));
  return Object.fromEntries(new URLSearchParams(new URL(page.url()).hash.slice(1)));
}

const cardOf = (page, name) => page.getByRole("region", { name, exact: true });
const rowsOf = async (page, name) =>
  (await cardOf(page, name).locator("tbody tr").allInnerTexts()).map((it) => it.replace(/\s+/g, " ").trim());

/** How many of a canvas's pixels have one of the theme's colours. */
const pixelsOf = (canvas, name) =>
  canvas.evaluate((canvas, name) => {
    const wanted = parseInt(getComputedStyle(canvas).getPropertyValue(`--${name}`).trim().slice(1), 16);
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    const pixels = new DataView(data.buffer);
    return data.filter((_, at) => at % 4 === 0 && pixels.getUint32(at) >>> 8 === wanted).length;
  }, name);

for (const form of ["served", "in one file"]) {
  describe(form, () => {
    const visit = (name, use, options) => test(name, () => withPage(browser, addresses[form], use, options));

    visit("a finding leads to its moment and its line, and Back undoes that", async (page) => {
      await page
        .getByRole("button", { name: `story.c:${lineOf("the wait")}` })
        .first()
        .click();
      await settled(page);
      assert.match(await page.locator(".line[aria-current]").innerText(), /the wait/);
      assert.match(
        await page.locator(".details").innerText(),
        /rank 0 on[^]*MPI_Recv[^]*waited .* for rank 1/,
      );
      await look(page, (it) => it.tab === "source");
      await page.goBack();
      await page.getByRole("tab", { name: "Utilisation", selected: true }).waitFor();
    });

    visit("the mouse and the keys move the timeline, and the address keeps the view", async (page) => {
      const lanes = page.locator(".lanes");
      for (const name of ["busy", "idle", "series-0"]) assert.ok((await pixelsOf(lanes, name)) > 500, name);
      await lanes.hover();
      await page.getByRole("tooltip").waitFor();
      await page.mouse.wheel(0, -300);
      const zoomed = await look(page, (it) => it.from > 0);
      await page.mouse.down();
      await page.mouse.move(800, (await lanes.boundingBox()).y + 60);
      await page.mouse.up();
      const dragged = await look(page, (it) => Number(it.from) < zoomed.from);
      await press(page, "w", "d", "z", "c");
      const last = await look(page, (it) => it.path === "1");
      assert.ok(last.to - last.from < dragged.to - (dragged.from ?? 0) && last.count === "1");
      const picture = await lanes.evaluate((canvas) => canvas.toDataURL());
      await page.reload().then(() => settled(page));
      assert.equal(await lanes.evaluate((canvas) => canvas.toDataURL()), picture);
      await press(page, "f");
      await look(page, (it) => !it.from && !it.count);
    });

    visit("a search goes from match to match", async (page) => {
      await press(page, "/");
      await page.keyboard.type("mpi_send");
      const senders = [];
      for (let turn = 0; turn < 2; turn++) {
        const before = await page.locator(".details").innerText();
        await press(page, "Enter");
        await page.waitForFunction((text) => document.querySelector(".details").innerText !== text, before);
        senders.push((await page.locator(".details").innerText()).match(/rank (\d) on[^]*MPI_Send/)[1]);
      }
      assert.deepEqual(senders, ["1", "0"]);
      await page.keyboard.type("x");
      await page.getByText("no match").waitFor();
    });

    visit("a selected range filters the other views", async (page) => {
      await show(page, "Messages");
      assert.deepEqual(await rowsOf(page, "Busiest pairs"), ["0 → 2 5 20 KiB", "1 → 0 1 8 B", "1 → 2 1 0 B"]);
      assert.match((await rowsOf(page, "Message sizes")).at(-1), /^4 KiB 5 20 KiB$/);
      assert.match((await rowsOf(page, "Longest queues"))[0], /^rank 2/);
      await page
        .locator(".finding", { hasText: `story.c:${lineOf("the wait")}` })
        .first()
        .click();
      await page.getByRole("button", { name: "Select its time" }).click();
      await show(page, "Messages");
      assert.doesNotMatch((await rowsOf(page, "Busiest pairs")).join(), /0 → 2/);
      await show(page, "Utilisation");
      assert.match((await rowsOf(page, "Each rank"))[0], /^rank 0 \S+ 0 0% /);
      await show(page, "Flame graph");
      assert.equal(await page.locator(".flames button", { hasText: "second act" }).count(), 0);
      await press(page, "Escape");
      await page.getByText("Sums are of the whole run.").waitFor();

      const { x, y } = await page.locator(".lanes").boundingBox();
      await page.keyboard.down("Shift");
      await page.mouse.move(x + 300, y + 50).then(() => page.mouse.down());
      await page.mouse.move(x + 500, y + 50).then(() => page.mouse.up());
      await look(page, (it) => Number(it.end) > it.start);
    });

    visit(
      "each view has the run in it, in the dark too, and its text stays text",
      async (page) => {
        assert.equal(await page.locator("html").getAttribute("data-theme"), "dark");
        assert.ok((await page.locator("h1").innerText()).endsWith(MARKUP));
        assert.ok((await pixelsOf(cardOf(page, "Ranks in each state").locator("canvas"), "idle")) > 500);
        assert.ok((await cardOf(page, "Ranks in each region").innerText()).includes(MARKUP));
        await show(page, "Hosts");
        assert.match((await rowsOf(page, "Means"))[0], /\d% [\d.]+ [MG]iB/);
        await show(page, "Flame graph");
        await page.locator(".flames button", { hasText: "ponder" }).click();
        await page.getByRole("button", { name: "Regions and calls" }).click();
        await page.locator(".flames button", { hasText: MARKUP }).waitFor();
        await page.getByRole("button", { name: "Samples" }).click();
        await show(page, "Call graph");
        await page.locator(".box", { hasText: "ponder" }).press("Enter");
        assert.match(await page.locator(".line[aria-current]").innerText(), /\d+ ms[^]*the thinking/);
        assert.match(await page.locator(".listing").innerText(), /<\/script><img/);
        assert.equal(await page.locator("img").count(), 0);
        await page.getByRole("button", { name: "Light or dark" }).click();
        assert.equal(await page.locator("html").getAttribute("data-theme"), "light");
        await page.getByRole("tab", { name: "Source" }).press("ArrowRight");
        await page.getByRole("tab", { name: "Replay", selected: true }).waitFor();
      },
      { colorScheme: "dark" },
    );

    visit("the replay steps to a message on its way, and plays to the end", async (page) => {
      await page
        .locator(".finding", { hasText: `story.c:${lineOf("the wait")}` })
        .first()
        .click();
      await show(page, "Replay");
      assert.match((await rowsOf(page, "Ranks"))[0], /MPI_Recv, waiting for rank 1/);
      const stepOn = async () => {
        const before = await look(page, (it) => it.at);
        await page.getByRole("button", { name: "Step", exact: true }).click();
        await look(page, (it) => Number(it.at) > before.at).then(() => settled(page));
      };
      while (!(await rowsOf(page, "Messages on their way")).length) await stepOn();
      assert.deepEqual(await rowsOf(page, "Messages on their way"), ["1 → 0 7 8 B"]);
      await page.getByLabel("Speed").selectOption("3");
      await page.getByLabel("Moment").fill("9500");
      await page.getByRole("button", { name: "Play", exact: true }).click();
      await page.waitForFunction(() => document.querySelector("[type=range]").value === "10000");
    });
  });
}

test("a profile shows what it has, and says what it lacks", async () => {
  const { address, child } = await account.serve(["view", "p"]);
  await withPage(browser, address, async (page, errors) => {
    await page.locator(".flames button", { hasText: "ponder" }).waitFor();
    for (const tab of TABS) await show(page, tab);
    await page.getByText("A profile has no times.").waitFor();
    child.kill();
    await once(child, "exit");
    await show(page, "Source");
    await page.getByRole("alert").getByText("muster does not answer").waitFor();
    await page.getByRole("button", { name: "Dismiss" }).click();
    assert.match(errors.splice(0).join(), /^Failed to load resource[^,]*$/);
  });
});

test("a long trace keeps its index, and its single file says that it is a summary", async () => {
  account.muster("run", "-n", "2", "--trace", "long", source("bench/round_trips.c"), "400000");
  account.muster("view", "long", "-o", "long.html");
  assert.ok(statSync(account.path("long.html")).size <= 16 << 20);
  assert.equal(readdirSync(account.path("home/cache/indexes-v1")).length, 1);
  const { address } = await account.serve(["view", "long"]);
  for (const place of [address, pathToFileURL(account.path("long.html")).href]) {
    await withPage(browser, place, async (page) => {
      assert.equal(await page.getByText("This page holds a summary").count(), place === address ? 0 : 1);
      await show(page, "Messages");
      assert.match((await rowsOf(page, "Message sizes"))[0], /^8 B 800,000 /);
    });
  }
});

test("the server refuses all who lack the token, other origins, and files that were not recorded", async () => {
  const { port, pathname } = new URL(addresses.served);
  const status = async (path, options) => {
    const [response] = await once(request({ host: "127.0.0.1", port, path, ...options }).end(), "response");
    return response.resume().statusCode;
  };
  const wrong = pathname.replace(/.\/$/, "x/");
  assert.equal(await status(`${pathname}api/source?file=${encodeURIComponent(STORY)}`), 200);
  for (const path of ["/", "/api/run", `${wrong}api/run`]) assert.equal(await status(path), 403);
  for (const headers of [{ Host: "elsewhere.example" }, { Origin: "http://127.0.0.1:1" }]) {
    assert.equal(await status(`${pathname}api/run`, { headers }), 403);
  }
  assert.equal(await status(`${pathname}api/run`, { method: "POST" }), 415);
  assert.equal(await status(`${pathname}api/source?file=${account.path("t.html")}`), 404);
  assert.equal(await status(`${pathname}api/rows?cells=99999999`), 400);
  assert.equal(await status(`${pathname}api/rows?from=18446744073709551615&to=0&first=9&group=0`), 200);
});
