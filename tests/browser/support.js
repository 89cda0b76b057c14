// What the tests in a browser share. `MUSTER` names the binary, and `chromium` must be on the PATH.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

import { chromium } from "playwright-core";

/** Only a failing test waits this long. */
export const DEADLINE_MS = 60_000;
const QUIET_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"];

/** A path in the checkout. */
export const source = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));

export function launchBrowser() {
  const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  return chromium.launch({ executablePath, args: QUIET_FLAGS });
}

/** A working folder, and a home that muster has never used. */
export class Account {
  folder = mkdtempSync(join(tmpdir(), "muster-pages-"));
  options = { cwd: this.folder, env: { ...process.env, MUSTER_HOME: join(this.folder, "home") } };
  #started = [];

  path(name) {
    return join(this.folder, name);
  }

  /** Runs a command to its successful end, and gives its output. */
  muster(...words) {
    const stdio = ["ignore", "pipe", "pipe"];
    return execFileSync(process.env.MUSTER, words, {
      ...this.options,
      stdio,
      encoding: "utf8",
      timeout: DEADLINE_MS,
    });
  }

  /** Starts one, which is ended by `close`. */
  start(words, program = process.env.MUSTER) {
    const child = spawn(program, words, { ...this.options, stdio: ["pipe", "pipe", "ignore"] });
    this.#started.push(child);
    return child;
  }

  /** Starts one that serves pages, and gives the address that it prints. */
  async serve(words, program) {
    const child = this.start(words, program);
    for await (const address of createInterface(child.stdout)) return { address, child };
    throw new Error(`muster ${words.join(" ")} has printed no address`);
  }

  async close() {
    const running = this.#started.filter((child) => child.exitCode === null && !child.signalCode);
    await Promise.all(running.map((child) => (child.kill(), once(child, "exit"))));
    rmSync(this.folder, { recursive: true, force: true });
  }
}

/** Returns once the page has no work left. */
export async function settled(page) {
  const frame = () => page.evaluate(() => new Promise(requestAnimationFrame));
  await frame();
  await page.waitForFunction(() => document.body.ariaBusy === "false");
  await frame();
}

/**
 * Has `use` work a page. Any error on its console fails the test, as does any call to another origin.
 * `use` gets the list of those, and may empty it of some that it expects.
 */
export async function withPage(browser, address, use, options = {}) {
  const page = await browser.newPage({ viewport: { width: 1400, height: 1000 }, ...options });
  const [errors, { origin }] = [[], new URL(address)];
  page.setDefaultTimeout(DEADLINE_MS);
  page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
  page.on("pageerror", (error) => errors.push(error.stack));
  page.on("request", (request) => new URL(request.url()).origin !== origin && errors.push(request.url()));
  try {
    await page.goto(address);
    await settled(page);
    await use(page, errors);
    assert.deepEqual(await page.locator(".trouble:visible").allTextContents(), []);
  } finally {
    await page.close();
    assert.deepEqual(errors, []);
  }
}
