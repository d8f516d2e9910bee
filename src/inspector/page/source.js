// The source view, which marks the current step of each plan. Only visible lines are rendered.

/** @import { SourceRange, ViewModel } from "./types.js" */
/** @import { Token } from "./highlight.js" */
import { runReplInput } from "./query-box.js";
import { createHtml, createSpan, getElement, getElementAs, renderList } from "./dom.js";
import { tokenizeText } from "./highlight.js";
import { sendCommand, viewModel, watchViewModel } from "./session.js";

/** In pixels. Must equal the height of `.line` in `source.css`. */
const LINE_HEIGHT = 20;
/** In pixels. Browsers limit element height, so a taller file gets fewer scroll pixels per line. */
const MAX_HEIGHT = 8_000_000;
const MAX_COLUMNS = 1000;
/** A longer file is tokenized line by line, which does not recognise multi-line comments. */
const MAX_MULTILINE_HIGHLIGHT_LENGTH = 300_000;

const sourceView = getElement("source");
const fileSelect = getElementAs("file", HTMLSelectElement);

/** @typedef {{path: string, lineCount: number, getTokens: (index: number) => Token[]}} SourceFile */
/** @type {Map<number, SourceFile | null>} `null` while the request is pending. */
const sourceFiles = new Map();
let file = -1;
let cursorLine = 1;
/** @type {SourceRange | null} */
let revealedSpan = null;
/** @type {number | null} Applied once the file has loaded. */
let scrollTargetLine = null;
let lastStateKey = "";

/** @type {(path: string, text: string) => SourceFile} */
function tokenizeFile(path, text) {
  const lines = text.replace(/\r?\n$/, "").split(/\r?\n/);
  const lineCount = lines.length;
  if (text.length > MAX_MULTILINE_HIGHLIGHT_LENGTH) {
    return {
      path,
      lineCount,
      getTokens: (index) => tokenizeText(lines[index].slice(0, MAX_COLUMNS)),
    };
  }
  /** @type {Token[][]} */
  const tokensByLine = [[]];
  for (const [lexeme, kind] of tokenizeText(lines.join("\n"))) {
    lexeme.split("\n").forEach((segment, index) => {
      if (index > 0) tokensByLine.push([]);
      tokensByLine.at(-1)?.push([segment, kind]);
    });
  }
  return { path, lineCount, getTokens: (index) => tokensByLine[index] };
}

/**
 * Scrolls to `span` and highlights its first line.
 * @type {(span: SourceRange) => void}
 */
export function revealSpan(span) {
  revealedSpan = span;
  goToLine(span.file, span.start[0]);
}

/** @type {(span: SourceRange) => HTMLElement} */
export function renderSourceLink(span) {
  const text = `${span.name}:${span.start[0]}`;
  return createHtml(
    "button",
    { class: "source-link", title: "Show in the source", click: () => revealSpan(span) },
    text,
  );
}

/** @type {(fileIndex: number, line: number) => void} */
function goToLine(fileIndex, line) {
  [file, scrollTargetLine, cursorLine] = [fileIndex, line, line];
  if (!sourceFiles.has(file)) {
    sourceFiles.set(file, null);
    sendCommand({ do: "source", file });
  }
  renderSource();
}

/** @returns {void} */
function renderSource() {
  const sourceFile = sourceFiles.get(file);
  fileSelect.value = String(file);
  if (!sourceFile || !viewModel) return;
  const height = Math.min(sourceFile.lineCount * LINE_HEIGHT, MAX_HEIGHT);
  const visibleLineCount = Math.floor(sourceView.clientHeight / LINE_HEIGHT);
  const pixelsPerLine =
    height < MAX_HEIGHT
      ? LINE_HEIGHT
      : (height - sourceView.clientHeight) / (sourceFile.lineCount - visibleLineCount);
  getElement("source-height").style.height = `${height}px`;
  const hasScrollTarget = scrollTargetLine !== null;
  if (scrollTargetLine !== null) {
    const top = sourceView.scrollTop / pixelsPerLine;
    if (scrollTargetLine < top + 1 || scrollTargetLine > top + visibleLineCount - 1)
      sourceView.scrollTop = (scrollTargetLine - visibleLineCount / 2) * pixelsPerLine;
    scrollTargetLine = null;
  }
  const scrolledLineCount = Math.floor(sourceView.scrollTop / pixelsPerLine);
  const firstIndex = Math.min(scrolledLineCount, sourceFile.lineCount - 1);
  const indices = Array.from(
    { length: Math.min(visibleLineCount + 2, sourceFile.lineCount - firstIndex) },
    (_, offset) => firstIndex + offset,
  );
  getElement("lines").style.top =
    `${pixelsPerLine === LINE_HEIGHT ? firstIndex * pixelsPerLine : sourceView.scrollTop}px`;
  getElement("lines").style.setProperty("--digits", String(String(sourceFile.lineCount).length));
  const currentModel = viewModel;
  renderList(
    getElement("lines"),
    indices.map((index) => buildLineView(index + 1, sourceFile.getTokens(index), currentModel)),
    renderLine,
  );
  if (hasScrollTarget) {
    sourceView.scrollLeft = 0;
    const mark = sourceView
      .querySelector(".cursor .mark-next, .cursor .mark-stuck")
      ?.getBoundingClientRect();
    const { right, width } = sourceView.getBoundingClientRect();
    if (mark && mark.left > right - 60) sourceView.scrollLeft = mark.left - right + width / 2;
  }
}

/**
 * @typedef {object} LineView
 * @property {number} lineNumber
 * @property {Token[]} segments
 * @property {string[]} classes
 * @property {[label: string, isStuck: boolean][]} plans
 */

/** @type {(lineNumber: number, tokens: Token[], viewModel: ViewModel) => LineView} */
function buildLineView(lineNumber, tokens, { items, breakpoints }) {
  /** @type {(span: SourceRange | undefined | null) => boolean} */
  const startsOnLine = (span) => span?.file === file && span.start[0] === lineNumber;
  /** @type {{span: SourceRange, kind: string}[]} */
  const marks = items.flatMap(({ location: span, section, status }) => {
    const kind = section === "steps" ? "done" : status === "stuck" ? "stuck" : "next";
    return span && startsOnLine(span) ? [{ span, kind }] : [];
  });
  /** @type {Token[]} */
  const segments = [];
  const characters = tokens.flatMap(([lexeme, kind]) =>
    [...lexeme].map((character) => [character, kind]),
  );
  characters.slice(0, MAX_COLUMNS).forEach(([character, kind], index) => {
    const mark = marks.find(
      ({ span: { start, end } }) =>
        index + 1 >= start[1] && (end[0] > lineNumber || index + 1 < end[1]),
    );
    const classes = mark ? `${kind} mark-${mark.kind}` : kind;
    const last = segments.at(-1);
    if (last?.[1] === classes) last[0] += character;
    else segments.push([character, classes]);
  });
  const plans = items.filter((item) => item.section === "plans" && startsOnLine(item.location));
  const classes = [
    breakpoints.some(startsOnLine) ? "breakpoint" : "",
    startsOnLine(revealedSpan) ? "revealed" : "",
    lineNumber === cursorLine ? "cursor" : "",
  ];
  return {
    lineNumber,
    segments,
    classes,
    plans: plans.map((plan) => [plan.subject ?? "", plan.status === "stuck"]),
  };
}

/** @type {(line: LineView) => HTMLElement} */
function renderLine({ lineNumber, segments, classes, plans }) {
  const [firstLabel, isStuck] = plans.at(0) ?? [];
  const badge = createHtml(
    "span",
    { class: isStuck ? "tag stuck" : "tag", title: plans.map((plan) => plan[0]).join(", ") },
    firstLabel &&
      `${firstLabel.replace("plan ", "").replace(/^\d{4,}/, "•")}${plans.length > 1 ? "+" : ""}`,
  );
  const title = viewModel?.isLive && "Set or clear a breakpoint";
  return createHtml(
    "div",
    { class: `line ${classes.join(" ")}` },
    createHtml(
      "button",
      { class: "gutter", tabindex: -1, title, click: () => toggleBreakpoint(lineNumber) },
      badge,
      String(lineNumber),
    ),
    createHtml("code", {}, ...segments.map(([text, kind]) => createSpan(kind, text))),
    createHtml(
      "button",
      { class: "hint live", tabindex: -1, click: () => explainLine(lineNumber) },
      "why not?",
    ),
  );
}

/** @type {(line: number) => void} */
function toggleBreakpoint(line) {
  if (viewModel?.isLive) sendCommand({ do: "break", file, line });
}

/** @type {(line: number) => void} */
function explainLine(line) {
  if (viewModel?.isLive) runReplInput(`:whynot ${sourceFiles.get(file)?.path}:${line}`);
}

sourceView.addEventListener("scroll", renderSource);
new ResizeObserver(renderSource).observe(sourceView);
fileSelect.addEventListener("change", () => goToLine(Number(fileSelect.value), 1));
sourceView.addEventListener("keydown", (event) => {
  const offset = { ArrowUp: -1, ArrowDown: 1, PageUp: -20, PageDown: 20 }[event.key];
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const lastLine = sourceFiles.get(file)?.lineCount ?? 1;
  if (offset) goToLine(file, Math.max(1, Math.min(cursorLine + offset, lastLine)));
  else if (event.key.toLowerCase() === "b") toggleBreakpoint(cursorLine);
  else if (event.key === "Enter") explainLine(cursorLine);
  else return;
  event.preventDefault();
});

watchViewModel((model, command) => {
  const { files, source, selected, items, position, loadCount, isLive } = model;
  if (command.do === "source" && source)
    sourceFiles.set(command.file, tokenizeFile(source.path, source.text));
  renderList(fileSelect, files, ([fileIndex, path]) =>
    createHtml("option", { value: fileIndex }, path.split(/[/\\]/).at(-1)),
  );
  if (!lastStateKey.startsWith(`${loadCount} `)) sourceFiles.clear();
  const spans = items.flatMap((item) => item.location ?? []);
  const stateKey = `${loadCount} ${selected?.name} ${position.round} ${JSON.stringify(spans)}`;
  if (stateKey === lastStateKey) return renderSource();
  const isSameModule = lastStateKey.startsWith(`${loadCount} ${selected?.name} `);
  [lastStateKey, revealedSpan] = [stateKey, null];
  // A trace records the span of a plan's rule, but not of its next step.
  const span = spans.at(isLive ? 0 : -1);
  if (span) goToLine(span.file, span.start[0]);
  else if (isSameModule) renderSource();
  else goToLine(selected?.file ?? 0, 1);
});
