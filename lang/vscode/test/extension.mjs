// Activates the extension against stubs of VS Code and of the language client.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { matchesGlob } from "node:path";
import { test } from "node:test";
import { runInNewContext } from "node:vm";

test("the client synchronises programs, systems and Prolog files", async () => {
  let selector;
  class LanguageClient {
    constructor(_name, _server, { documentSelector }) {
      selector = documentSelector;
    }
    start() {}
  }
  const workspace = { getConfiguration: () => new Map() };
  const context = { module: {}, require: () => ({ workspace, LanguageClient }) };
  runInNewContext(readFileSync(new URL("../extension.js", import.meta.url), "utf8"), context);
  await context.module.exports.activate();

  const isSynchronised = (path, language) =>
    selector.some((filter) =>
      filter.pattern ? matchesGlob(path, filter.pattern) : filter.language === language,
    );
  assert.ok(isSynchronised("/project/a.2apl", "2apl"));
  assert.ok(isSynchronised("/project/team.mas", "mas"));
  assert.ok(isSynchronised("/project/facts.pl", "perl"));
  assert.ok(isSynchronised("/project/facts.pl", "prolog"));
  assert.ok(!isSynchronised("/project/Module.pm", "perl"));
});
