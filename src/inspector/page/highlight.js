// Syntax highlighting for source text and terms.

import { createSpan } from "./dom.js";

/** @typedef {[text: string, kind: string]} Token */

const PATTERNS = {
  comment: /\/\*[^]*?\*\/|<!--[^]*?-->|%.*|(?<![\w)] ?)\/\/.*/,
  string: /'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*"/,
  section: /^[ \t]*(?:[A-Za-z-]+(?=:(?!-))|[A-Z][A-Z-]{3,}\b)/,
  keyword:
    /\b(?:and|or|not|if|then|else|while|do|true|skip|is|AND|OR|NOT|IF|THEN|ELSE|WHILE|DO|TRUE)\b|<-|:-/,
  action: /@\w+|\b[A-Z]\w*(?=\()/,
  variable: /\b[A-Z_]\w*/,
  number: /\b\d+(?:\.\d+)?\b/,
};
const TOKEN_PATTERN = new RegExp(
  Object.entries(PATTERNS)
    .map(([kind, pattern]) => `(?<${kind}>${pattern.source})`)
    .join("|"),
  "gm",
);

/**
 * The tokens cover all of `text`. The kind is empty for text that no pattern matches.
 * @type {(text: string) => Token[]}
 */
export function tokenizeText(text) {
  /** @type {Token[]} */
  const tokens = [];
  let end = 0;
  for (const match of text.matchAll(TOKEN_PATTERN)) {
    const kind = Object.keys(PATTERNS).find((name) => match.groups?.[name]) ?? "";
    tokens.push([text.slice(end, match.index), ""], [match[0], kind]);
    end = match.index + match[0].length;
  }
  tokens.push([text.slice(end), ""]);
  return tokens;
}

/** @type {(text: string) => (string | HTMLElement)[]} */
export function highlightText(text) {
  return tokenizeText(text).map(([lexeme, kind]) =>
    kind && kind !== "section" && kind !== "comment" ? createSpan(kind, lexeme) : lexeme,
  );
}
