// `muster ui`, on plain runs and on a pool of this machine.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { userInfo } from "node:os";
import { after, before, describe, test } from "node:test";

import { Account, launchBrowser, settled, source, withPage } from "./support.js";

const STALL = source("tests/programs/pages/stall.c");
const WAIT_LINE =
  readFileSync(STALL, "utf8")
    .split("\n")
    .findIndex((it) => it.includes("the wait")) + 1;
const MARKUP = "<img src=x onerror=alert(1)>";

let browser;
before(async () => (browser = await launchBrowser()));
after(() => browser?.close());

const cardOf = (page, name) => page.getByRole("region", { name, exact: true });
const rowOf = (page, name, text) => cardOf(page, name).locator("tbody tr").filter({ hasText: text });
const click = (within, name, role = "button") => within.getByRole(role, { name, exact: true }).click();
const shows = (page, name, text) => cardOf(page, name).getByText(text).first().waitFor();

function newAccount() {
  const account = new Account();
  account.options.env.MP_PMLIGHTS = "2";
  return account;
}

/** The process that holds the lock of this account's manager. */
function managerOf(account) {
  const home = account.path("home/data");
  const lock = readdirSync(home, { recursive: true }).find((it) => it.endsWith("manager/lock"));
  const holder = new RegExp(`WRITE (\\d+) \\w+:\\w+:${statSync(`${home}/${lock}`).ino} `);
  return Number(readFileSync("/proc/locks", "utf8").match(holder)[1]);
}

/** What the page of a running `stall.c` must show. */
async function checkStall(page) {
  await shows(page, "Output", `${MARKUP} from 1`);
  await rowOf(page, "Ranks", `waits in MPI_Recv at stall.c:${WAIT_LINE} for tag 7 from rank 1`).waitFor();
  await rowOf(page, "Ranks", /stall[1-9]\d*%[67]\d(\.\d)? MiBrunning/).waitFor();
  await cardOf(page, "Lights")
    .getByRole("listitem")
    .filter({ hasText: `141${MARKUP}` })
    .waitFor();
  await click(page, "Read the stacks");
  await cardOf(page, "Stacks")
    .getByRole("listitem")
    .filter({ hasText: /^rank 1main.*ponder/ })
    .waitFor();
}

async function checkTrace(page) {
  await click(page, "Open the trace", "link");
  await cardOf(page, "Timeline").waitFor();
  await settled(page);
}

describe("with no pool", () => {
  const account = newAccount();
  let address;
  before(async () => ({ address } = await account.serve(["ui"])));
  after(() => account.close());

  test("a run shows its ranks, output, lights and stacks, and then its end and its trace", async () => {
    const run = account.start(["run", "-n", "2", "--trace", "t", STALL, "go"]);
    await withPage(browser, address, async (page) => {
      await click(page, "Queue", "tab");
      await page.getByText("No pool is up, so there is no queue.").waitFor();
      await page.keyboard.press("4");
      await shows(page, `stall.c, run ${run.pid}`, MARKUP);
      await page.keyboard.press("1");
      await click(page, String(run.pid), "link");
      await checkStall(page);
      writeFileSync(account.path("go"), "");
      await shows(page, "Summary", "finished");
      await shows(page, "Output", "the last word");
      await page.reload();
      await shows(page, "Output", "the last word");
      await checkTrace(page);
    });
  });

  test("a flood shows as its end and holds still for a reader, and cancelling asks first", async () => {
    const run = account.start(["run", "sh", "-c", "seq 300000; read word; echo $word; exec sleep 600"]);
    run.stdout.resume();
    await withPage(browser, `${address}#run=${run.pid}`, async (page) => {
      await shows(page, "Output", /^300000$/);
      await shows(page, "Output", "not shown");
      assert.ok((await page.getByRole("log").locator("div").count()) <= 2001);
      await page.getByRole("log").evaluate((log) => (log.scrollTop = 50));
      await shows(page, "Output", "Paused");
      run.stdin.write("more\n");
      assert.equal(await page.getByRole("log").evaluate((log) => log.scrollTop), 50);
      await click(page, "Paused: go to the end");
      await shows(page, "Output", /^more$/);

      await click(page, `Cancel run ${run.pid}`);
      await click(page, "Keep it");
      const time = await cardOf(page, "Summary").locator("[data-key=time]").textContent();
      await cardOf(page, "Summary").locator("[data-key=time]").filter({ hasNotText: time }).waitFor();
      assert.equal(run.exitCode, null);
      // The button has kept the focus through that refresh.
      await page.keyboard.press("Enter");
      await Promise.all([once(run, "exit"), click(page, "Cancel it")]);
      await shows(page, "Summary", "143");
    });
  });

  test("the old names open their pages, and pass over their old flags", async () => {
    const bin = `${account.muster("prefix").trim()}/bin`;
    account.muster("run", "--profile", "p", "true");
    const fragments = [
      ["pmarray", ["-display", "there:0"], "#page=lights"],
      ["poestat", ["-norm"], "#page=nodes"],
      ["psemon", [], "#page=nodes"],
      ["xloadl", [], "#page=queue"],
      ["vt", [], "#page=traces"],
      ["vt", ["-tracefile", "t"], ""],
      ["xprofiler", [STALL, "p"], "#tab=graph"],
    ];
    for (const [name, words, fragment] of fragments) {
      const { hash, origin, pathname } = new URL((await account.serve(words, `${bin}/${name}`)).address);
      assert.equal(hash, fragment);
      const route = fragment.startsWith("#page") ? "machine" : "run";
      assert.equal((await fetch(`${origin}${pathname}api/${route}`)).status, 200);
    }
  });

  test("the form starts a pool of this machine, and shows the job's output", async () => {
    await withPage(browser, `${address}#page=submit`, async (page) => {
      await page.getByLabel("Script").fill("echo $((6 * 7))");
      await click(page, "Submit");
      await shows(page, "Output", /^42$/);
    }).finally(() => account.muster("down", "--force"));
  });

  test("only recorded traces are opened, and only runs are cancelled", async () => {
    const { traces } = await (await fetch(`${address}api/traces`)).json();
    assert.equal((await fetch(`${address}trace/${traces[0].id}/api/run`)).status, 200);
    for (const id of ["t", encodeURIComponent(account.path("t")), "0".repeat(16)]) {
      assert.equal((await fetch(`${address}trace/${id}/api/run`)).status, 404);
    }
    const other = account.start(["600"], "sleep");
    const body = JSON.stringify({ run: other.pid, change: "cancel" });
    const post = (place) =>
      fetch(place, { method: "POST", headers: { "Content-Type": "application/json" }, body });
    assert.match((await (await post(`${address}api/change`)).json()).error, /you have no run of process/);
    assert.equal((await post(new URL("/api/change", address))).status, 403);
    assert.equal((await fetch(`${address}api/change?run=${other.pid}&change=cancel`)).status, 404);
    assert.equal(other.signalCode, null);
  });
});

describe("on a pool", () => {
  const account = newAccount();
  const json = (...words) => JSON.parse(account.muster(...words, "--json"));
  let address;
  before(async () => {
    account.muster("up", "--slots", "2");
    ({ address } = await account.serve(["ui"]));
  });
  after(async () => {
    try {
      account.muster("down", "--force");
    } finally {
      await account.close();
    }
  });

  test("a job goes from the form, through the queue and its page, to the history", async () => {
    const name = `${MARKUP} # @ class = x`;
    await withPage(browser, `${address}#page=submit`, async (page) => {
      await page.getByLabel("Name", { exact: true }).fill(name);
      await page.getByLabel("Script").fill(`muster run --trace t ${STALL} go`);
      await page.getByLabel("Ranks").fill("2");
      await page.getByLabel("Time limit").fill("1h");
      await page.getByLabel("Class").fill("defualt");
      await click(page, "Submit");
      await page.locator("#problem-class").getByText("did you mean default?").waitFor();
      assert.equal(await page.locator(".file .wrong").textContent(), "# @ class = defualt\n");
      await page.getByLabel("Class").fill("");
      await page.getByLabel("Hold it").check();
      await shows(page, "Job file", "The queue would take this job.");
      assert.deepEqual(json("queue").jobs, []);
      await click(page, "Submit");
      await shows(page, "Why it waits", "is held");
      const [{ id, ...job }] = json("queue").jobs;
      assert.deepEqual([job.name, job.class, job.ranks, job.time_limit_seconds], [name, "default", 2, 3600]);
      await click(page, `Release job ${id}`);
      await checkStall(page);

      const next = account.muster("submit", "--name", "next", "--time", "1m", "--", "true").trim();
      await click(page, "Overview", "tab");
      await shows(page, "Nodes", "2 / 2");
      await click(page, "Queue", "tab");
      await rowOf(page, "Waiting", /in (5\d min|1 h).*waits for room/).waitFor();
      await click(page, `Hold job ${next}`);
      await rowOf(page, "Waiting", "is held").waitFor();
      await click(page, `Cancel job ${next}`);
      await click(page, "Cancel it");
      await cardOf(page, "Waiting").waitFor({ state: "detached" });

      writeFileSync(account.path("go"), "");
      account.muster("wait", id);
      await click(page, "History", "tab");
      await rowOf(page, "Ended", "cancelled").waitFor();
      await rowOf(page, "Use by user", `${userInfo().username}100%`).waitFor();
      await click(rowOf(page, "Ended", name), id, "link");
      await shows(page, "Output", "the last word");
      await checkTrace(page);
    });
  });

  test("routes give what the commands do", async () => {
    const route = async (path) => (await fetch(`${address}api/${path}`)).json();
    assert.deepEqual((await route("history")).jobs, json("history").jobs);
    assert.deepEqual(await route("classes"), json("classes"));
    assert.deepEqual(Object.keys((await route("nodes")).nodes[0]), Object.keys(json("nodes").nodes[0]));
  });

  test("a long queue comes in pages and can be searched, and an unknown job says so", async () => {
    writeFileSync(account.path("steps"), `# @ hold = user\n${"# @ queue\n".repeat(60)}`);
    const steps = account.muster("submit", "steps").trim();
    const array = account
      .muster("submit", "--hold", "--array", "1-500", "--name", "sweep", "--", "true")
      .trim();
    await withPage(
      browser,
      `${address}#page=queue`,
      async (page) => {
        await page.getByText("560 held").waitFor();
        assert.equal(await rowOf(page, "Waiting", "held").count(), 50);
        await click(page, "Next", "link");
        await rowOf(page, "Waiting", `${steps}.59`).waitFor();
        await page.keyboard.press("/");
        await page.keyboard.type("sweep");
        await rowOf(page, "Waiting", "steps").first().waitFor({ state: "detached" });
        await click(page, `${array}_[1-500]`, "link");
        await shows(page, "Tasks", "the first 200 of 500");
        await page.goto(`${address}#job=999`);
        await page.getByText("The pool has no job 999.").waitFor();
      },
      { colorScheme: "dark" },
    );
    account.muster("cancel", steps, array);
  });

  test("a thousand nodes become squares, which the partitions filter", async () => {
    const listing = json("nodes");
    const copy = (_, at) => ({ ...listing.nodes[0], name: `n${at}`, partitions: at < 3 ? ["few"] : [] });
    await withPage(browser, `${address}#page=traces`, async (page) => {
      await rowOf(page, "Your traces and profiles", "stall.c").waitFor();
      await page.route("**/api/nodes?*", (route) =>
        route.fulfill({ json: { ...listing, nodes: Array.from({ length: 1000 }, copy) } }),
      );
      await click(page, "Overview", "tab");
      await page.locator(".squares a").nth(999).click();
      await cardOf(page, "Node n999").waitFor();
      await click(page, "few", "link");
      await shows(page, "Nodes up", /^of 3$/);
      assert.equal(await page.getByRole("article").count(), 3);
    });
  });

  test("without the manager the last picture stays under the reason, and a hidden tab asks nothing", async () => {
    await withPage(browser, `${address}#page=queue`, async (page, errors) => {
      await page.getByText("The queue is empty.").waitFor();
      process.kill(managerOf(account), "SIGKILL");
      await page.getByText("This is out of date").first().waitFor();
      await rowOf(page, "Classes", "the default").waitFor();
      account.muster("up");
      await page.evaluate(() => document.dispatchEvent(new Event("visibilitychange")));
      await page.getByText("This is out of date").first().waitFor({ state: "detached" });
      assert.ok(errors.splice(0).every((it) => it.includes("status of 503")));

      const callCount = await page.evaluate(() => {
        let count = 0;
        Object.defineProperty(document, "hidden", { value: true });
        window.fetch = () => new Promise(() => count++);
        document.dispatchEvent(new Event("visibilitychange"));
        return count;
      });
      assert.equal(callCount, 0);
    });
  });
});
