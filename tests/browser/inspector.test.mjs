// End-to-end tests of the inspector. Run them with `cargo test --test suite -- --ignored browser`.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import test from "node:test";
import { pathToFileURL } from "node:url";
import { runDuapl, createTempProject, startInspector, openPage } from "./support.mjs";

const COUNTER_PROGRAM = `beliefs: n(0). big :- n(N), N > 1.
goals: n(3), rich
pgrules:
  n(_) <- n(N) | {
    [ -n(N); +n(N + 1) ];
    print(counted(N))
  }
  rich <- lucky | +rich
`;

const inspectCounter = (test) =>
  startInspector(test, createTempProject(test, { "a.2apl": COUNTER_PROGRAM }), "a.2apl");

function createBlockworldProject(test) {
  const directory = createTempProject(test);
  runDuapl(directory, "new", "world", "--template", "blockworld");
  return join(directory, "world");
}

test("Step marks changed beliefs, and Back restores the previous round", async (test) => {
  const inspector = await inspectCounter(test);
  assert.deepEqual(await inspector.getTexts("#beliefs code"), ["n(0)", "big :- n(A), A > 1"]);
  await inspector.clickElement("#step");
  assert.equal(await inspector.getRound(), "1");
  assert.deepEqual(await inspector.getTexts("#beliefs .added code"), ["n(1)"]);
  assert.deepEqual(await inspector.getTexts("#beliefs .removed code"), ["n(0)"]);
  assert.equal((await inspector.getTexts("#lines .mark-next")).join(""), "print(counted(N))");
  assert.match(await inspector.getText("#log"), /believes n\(1\)/);
  await inspector.clickElement("#back");
  assert.equal(await inspector.getRound(), "0");
  assert.deepEqual(await inspector.getTexts("#beliefs .added, #beliefs .removed, #log .entry"), []);
  assert.equal((await inspector.getTexts("#beliefs code"))[0], "n(0)");
});

test("Run stops when idle and explains unachieved goals, and the slider seeks back", async (test) => {
  const inspector = await inspectCounter(test);
  await inspector.clickElement("#run");
  await inspector.page.waitForSelector("#status:text('idle')");
  assert.match(await inspector.getText("#output"), /lucky is not believed/);
  await inspector.selectOption("#topic", "output");
  assert.deepEqual(await inspector.getTexts("#log .event-text"), [
    'prints "counted(0)"',
    'prints "counted(1)"',
  ]);
  const { x, y, width, height } = await inspector.page.locator("#slider").boundingBox();
  await inspector.page.mouse.move(x + width - 5, y + height / 2);
  await inspector.page.mouse.down();
  await inspector.page.mouse.move(x, y + height / 2, { steps: 6 });
  await inspector.page.mouse.up();
  await inspector.page.waitForSelector("#beliefs .item:not(.removed):has-text('n(0)')");
  assert.equal(await inspector.getRound(), "0");
});

test("the query box evaluates queries, and a click explains a belief or goal", async (test) => {
  const inspector = await inspectCounter(test);
  await inspector.clickElement("#step");
  await inspector.submitInput("#query", "n(X) and not big");
  assert.deepEqual(await inspector.getTexts("#output pre"), ["X = 1"]);
  await inspector.submitInput("#query", "n(X,, Y)");
  assert.match(await inspector.getText("#output .problem"), /expected a term/);
  await inspector.clickElement("#beliefs .added");
  assert.match(await inspector.getText("#output"), /n\(1\) was added in round 1/);
  await inspector.clickElement("#goals .item:has-text('rich')");
  assert.match(await inspector.getText("#output"), /lucky is not believed/);
  await inspector.clickElement("#output .source-link:text('a.2apl:8')");
  assert.match(await inspector.getText("#lines .revealed"), /rich <- lucky/);
  await inspector.submitInput("#query", ":do +lucky");
  assert.deepEqual(await inspector.getTexts("#beliefs .added code"), ["n(1)", "lucky"]);
  await inspector.clickElement("#undo");
  assert.deepEqual(await inspector.getTexts("#beliefs .added code"), ["n(1)"]);
});

test("keyboard shortcuts step, navigate, set breakpoints and run queries", async (test) => {
  const inspector = await inspectCounter(test);
  for (const key of ["ArrowRight", "ArrowRight", "ArrowLeft"]) await inspector.pressKey(key);
  assert.equal(await inspector.getRound(), "1");
  await inspector.submitInput("#round", "");
  assert.equal(await inspector.getRound(), "1");
  for (const key of ["Escape", "N"]) await inspector.pressKey(key);
  assert.equal(await inspector.getRound(), "2");
  await inspector.pressKey("Home");
  const tabToElement = async (selector) => {
    for (
      let tabCount = 0;
      !(await inspector.page.locator(`${selector}:focus`).count());
      tabCount++
    ) {
      assert.ok(tabCount < 40, `Tab does not reach ${selector}`);
      await inspector.page.keyboard.press("Tab");
    }
  };
  await tabToElement("#goals .item");
  for (const key of ["ArrowDown", "Enter"]) await inspector.pressKey(key);
  assert.match(await inspector.getText("#output"), /^:whynot rich/);
  await tabToElement("#source");
  for (let line = 0; line < 9; line++) await inspector.pressKey("ArrowDown");
  for (const key of ["ArrowUp", "ArrowUp", "b", " "]) await inspector.pressKey(key);
  await inspector.page.waitForSelector("#output:has-text('Breakpoint 1, in round 2')");
  await inspector.pressKey("/");
  await inspector.page.keyboard.type("n(N)");
  await inspector.pressKey("Enter");
  assert.deepEqual(await inspector.getTexts("#output pre"), ["N = 1"]);
});

test("an edit in a past round requires confirmation to discard later changes", async (test) => {
  const inspector = await startInspector(test, createBlockworldProject(test), "main.mas");
  await inspector.clickElement("#step");
  await inspector.submitInput("#query", ":do +marker");
  await inspector.clickElement("#back");
  const prompts = [];
  inspector.page.on("dialog", (dialog) => prompts.push(dialog.message()) && dialog.dismiss());
  await inspector.clickElement("#grid");
  assert.deepEqual(prompts, ["Discard your changes after round 0?"]);
  await inspector.clickElement("#step");
  assert.ok((await inspector.getTexts("#beliefs code")).includes("marker"));
});

test("a click adds a bomb, and an agent picks it up and destroys it", async (test) => {
  const inspector = await startInspector(test, createBlockworldProject(test), "main.mas");
  await inspector.selectOption("#speed", "0");
  await inspector.clickElement("#run");
  await inspector.page.waitForSelector("#status:text('idle')");
  const bombs = inspector.page.locator("#entities > g > [data-kind=bomb]");
  assert.equal(await bombs.count(), 0);
  const { x, y, width, height } = await inspector.page
    .locator("#grid-background rect")
    .boundingBox();
  await inspector.page.mouse.click(x + (width * 2.5) / 12, y + (height * 1.5) / 8);
  await bombs.waitFor();
  assert.equal(await inspector.getText("#cell"), "(2, 1) bomb");
  for (
    let stepCount = 0;
    !/with a bomb/.test(await inspector.getText("#grid-legend"));
    stepCount++
  ) {
    assert.ok(stepCount < 60, "the bomb is not picked up");
    await inspector.clickElement("#step");
  }
  assert.match(await inspector.getText("#grid-legend"), /carrier, with a bomb \(2, 1\)/);
  assert.equal(await bombs.count(), 0);
  await inspector.clickElement("#back");
  assert.equal(await bombs.count(), 1);
  await inspector.clickElement("#run");
  await inspector.page.waitForSelector("#log :text('destroyed(2, 1)')");
  await inspector.clickElement("#messages-tab");
  assert.deepEqual(await inspector.getTexts("#lifelines span"), ["scout", "carrier", "blockworld"]);
  assert.deepEqual((await inspector.getTexts("#arrows code")).slice(-2), [
    "bombAt(2,1)",
    "inform bomb(2,1)",
  ]);
});

test("Stop interrupts a long command, and Reload reads a modified file", async (test) => {
  const directory = createTempProject(test, { "a.2apl": "plans: while B(true) do skip" });
  const inspector = await startInspector(test, directory, "a.2apl");
  await inspector.page.fill("#query", ":run");
  await inspector.page.keyboard.press("Enter");
  await inspector.clickElement("#stop");
  assert.match(await inspector.getText("#output"), /Interrupted after/);
  writeFileSync(join(directory, "a.2apl"), "\ufeffbeliefs: fresh.\r\ngoals: 'é'\r\n");
  await inspector.clickElement("#reload");
  assert.deepEqual(await inspector.getTexts("#lines code"), ["beliefs: fresh.", "goals: 'é'"]);
});

test("long lists are truncated and can be filtered", async (test) => {
  const facts = Array.from({ length: 3000 }, (_, index) => `f(${index}).\n`).join("");
  const files = {
    "main.mas": `<apaplmas><agent name="a" file="a.2apl" count="300"/></apaplmas>`,
    "a.2apl": `beliefs:\n${facts}plans: { print(first); +f(new); while B(true) do skip }`,
  };
  const inspector = await startInspector(test, createTempProject(test, files), "main.mas");
  assert.equal(await inspector.getText("#more-agents"), "100 more");
  assert.ok((await inspector.getTexts("#lines .line")).length < 50);
  assert.match(await inspector.getText("#lines"), /plans:/);
  await inspector.submitInput("#round", "2");
  assert.deepEqual(await inspector.getTexts("#beliefs .added code"), ["f(new)"]);
  await inspector.fillInput("#belief-filter", "2999");
  assert.deepEqual(await inspector.getTexts("#beliefs code"), ["f(2999)"]);
  await inspector.fillInput("#agent-filter", "a299");
  await inspector.clickElement(".agent");
  await inspector.submitInput("#round", "40");
  await inspector.fillInput("#log-filter", "prints");
  await inspector.clickElement("#module-filter");
  while (await inspector.page.isVisible("#earlier")) await inspector.clickElement("#earlier");
  assert.deepEqual(await inspector.getTexts("#log .entry"), ['1a299prints "first"']);
});

const MARKUP = "<img src=x onerror=alert(1)></script><!--";

for (const kind of ["program", "trace", "file"]) {
  const openInspector = async (test, directory, file) => {
    if (kind === "program") return startInspector(test, directory, file);
    runDuapl(directory, "run", file, "--trace", "run.jsonl");
    if (kind === "trace") return startInspector(test, directory, "run.jsonl");
    runDuapl(directory, "inspect", "run.jsonl", "--html", "run.html");
    return openPage(test, pathToFileURL(join(directory, "run.html")).href);
  };

  test(`text from a ${kind} is never parsed as markup`, async (test) => {
    const term = `'${MARKUP}'`;
    const program = `beliefs: p(${term}). goals: q(${term})
      plans: { send(${term}, tell, ${term}); print(${term}); B(r(${term})) }`;
    const inspector = await openInspector(
      test,
      createTempProject(test, { "a.2apl": program }),
      "a.2apl",
    );
    await inspector.submitInput("#round", "3");
    await inspector.clickElement("#beliefs .item");
    const views = ["#beliefs", "#goals", "#plans", "#lines", "#log"];
    await inspector.fillInput("#log-filter", "");
    for (const view of kind === "program" ? [...views, "#output", "#messages"] : views) {
      assert.ok((await inspector.getText(view)).includes(MARKUP), view);
    }
    await inspector.clickElement("#messages-tab");
    assert.ok((await inspector.getTexts("#lifelines span")).includes(MARKUP));
    assert.equal(await inspector.page.locator("img").count(), 0);
  });

  test(`a ${kind} shows the expected goals, beliefs, grid and messages`, async (test) => {
    const inspector = await openInspector(test, createBlockworldProject(test), "main.mas");
    await inspector.clickElement(".agent:has-text('carrier')");
    await inspector.submitInput("#round", "60");
    await inspector.submitInput("#round", "6");
    assert.deepEqual(await inspector.getTexts("#goals code"), []);
    await inspector.clickElement("#step");
    await inspector.submitInput("#round", "12");
    assert.deepEqual(await inspector.getTexts("#goals code"), ["cleared"]);
    assert.deepEqual(
      (await inspector.getTexts("#beliefs code")).filter((belief) => belief.startsWith("bomb")),
      ["bomb(3,5)", "bomb(9,2)"],
    );
    assert.equal(await inspector.page.locator("#entities [data-kind=bomb]").count(), 2);
    await inspector.clickElement("#messages-tab");
    assert.deepEqual(await inspector.getTexts("#arrows code"), [
      "inform bomb(3,5)",
      "inform bomb(9,2)",
    ]);
  });
}
