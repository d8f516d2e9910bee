// Runs the grammars through the tokenizer that VS Code uses.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { test } from "node:test";
import oniguruma from "vscode-oniguruma";
import textmate from "vscode-textmate";

const require = createRequire(import.meta.url);
const { grammars } = require("../package.json").contributes;
await oniguruma.loadWASM(readFileSync(require.resolve("vscode-oniguruma/release/onig.wasm")));
const registry = new textmate.Registry({
  onigLib: Promise.resolve(oniguruma),
  loadGrammar: async (scope) => {
    const grammar = grammars.find((entry) => entry.scopeName === scope);
    return grammar ? require(`../${grammar.path}`) : null;
  },
});

/** `expectedScopes` maps a token's text to a prefix of the scope of its first occurrence. */
async function assertScopes(language, line, expectedScopes) {
  const grammar = await registry.loadGrammar(`source.${language}`);
  const { tokens } = grammar.tokenizeLine(line, textmate.INITIAL);
  for (const [text, scope] of Object.entries(expectedScopes)) {
    const token = tokens.find(
      (candidate) => line.slice(candidate.startIndex, candidate.endIndex).trim() === text,
    );
    assert.ok(token?.scopes.at(-1).startsWith(scope), `${text}: ${token?.scopes}`);
  }
}

test("2APL tokens have the expected scopes", () =>
  assertScopes("2apl", "PG-rules: go(B) <- true | if B(X > 1.5) @w(a, _) else Up('50%') % why", {
    "PG-rules": "keyword.other.section",
    go: "entity.name.function",
    B: "variable",
    if: "keyword.control",
    1.5: "constant.numeric",
    w: "entity.name.namespace",
    Up: "entity.name.type",
    "50%": "string",
    "% why": "comment",
  }));

test("contextual keywords are ordinary names in other contexts", () =>
  assertScopes("2apl", "plans(3). wait(1); wait until B(a); drop(x)", {
    plans: "entity.name.function",
    wait: "entity.name.function",
    "wait until": "keyword.control",
    B: "keyword.other.test",
    drop: "entity.name.function",
  }));

test("3APL tokens have the expected scopes", () =>
  assertScopes("3apl", "PLANBASE { IF NOT hot() THEN Send(a, b, C) /* c */ }", {
    PLANBASE: "keyword.other.section",
    IF: "keyword.control",
    NOT: "keyword.operator",
    Send: "support.function",
    C: "variable",
    c: "comment",
  }));

test(".mas tokens have the expected scopes", () =>
  assertScopes("mas", "hand : hand.2apl 3 @yard", {
    hand: "entity.name.type",
    3: "constant.numeric",
    "@yard": "entity.name.namespace",
  }));
