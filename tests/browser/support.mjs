// Test helpers. The variables `DUAPL` and `CHROMIUM` hold the paths of the binary and the browser.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { after, before } from "node:test";
import { chromium } from "playwright-core";

const DUAPL = resolve(process.env.DUAPL ?? "target/debug/duapl");

let browser;
before(async () => {
  const candidatePaths = process.env.PATH.split(delimiter).map((directory) =>
    join(directory, "chromium"),
  );
  const executablePath = process.env.CHROMIUM ?? candidatePaths.find(existsSync);
  assert.ok(executablePath, "install chromium, or set CHROMIUM to the path of a browser");
  browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
});
after(() => browser?.close());

/** Writes `files` to a temporary directory, which is removed when `test` ends. */
export function createTempProject(test, files = {}) {
  const directory = mkdtempSync(join(tmpdir(), "duapl-"));
  test.after(() => rmSync(directory, { recursive: true }));
  for (const [name, text] of Object.entries(files)) writeFileSync(join(directory, name), text);
  return directory;
}

export function runDuapl(cwd, ...args) {
  execFileSync(DUAPL, args, { cwd, stdio: "pipe" });
}

/** Runs `duapl inspect` on `file` until `test` ends, and opens its page. */
export async function startInspector(test, cwd, file) {
  const child = spawn(DUAPL, ["inspect", file, "--no-open"], { cwd, stdio: "pipe" });
  test.after(() => child.kill());
  const exitMessage = once(child, "exit").then(() => [`duapl exited: ${child.stderr.read()}`]);
  const [url] = await Promise.race([once(createInterface(child.stdout), "line"), exitMessage]);
  assert.match(url, /^http:/);
  return openPage(test, url);
}

/** Opens `url`. `test` fails if the page logs an error or makes a cross-origin request. */
export async function openPage(test, url) {
  const page = await browser.newPage({ viewport: { width: 1440, height: 860 } });
  const errors = [];
  page.on("pageerror", (error) => errors.push(error.stack));
  page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
  page.on("request", (request) => {
    const requestUrl = new URL(request.url());
    if (requestUrl.protocol !== "data:" && requestUrl.origin !== new URL(url).origin)
      errors.push(requestUrl.href);
  });
  test.after(async () => {
    await page.close();
    assert.deepEqual(errors, []);
  });
  await page.goto(url);
  const waitUntilIdle = () => page.waitForSelector("body[aria-busy=false]");
  await waitUntilIdle();
  const wrapWithWait =
    (action) =>
    async (...args) => {
      await action(...args);
      await waitUntilIdle();
    };
  return {
    page,
    clickElement: wrapWithWait((selector) => page.click(selector)),
    pressKey: wrapWithWait((key) => page.keyboard.press(key)),
    fillInput: wrapWithWait((selector, text) => page.fill(selector, text)),
    selectOption: wrapWithWait((selector, value) => page.selectOption(selector, value)),
    submitInput: wrapWithWait(async (selector, text) => {
      await page.fill(selector, text);
      await page.keyboard.press("Enter");
    }),
    getTexts: (selector) => page.locator(selector).allTextContents(),
    getText: (selector) => page.textContent(selector),
    getRound: () => page.inputValue("#round"),
  };
}
