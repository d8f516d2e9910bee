// The query input and the REPL's output.

/** @import { OutputItem } from "./types.js" */
import { createHtml, formatInt, getElement, getElementAs, updateTabStop } from "./dom.js";
import { sendCommand, watchViewModel } from "./session.js";
import { renderSourceLink } from "./source.js";
import { pauseRun } from "./timeline.js";

const queryInput = getElementAs("query", HTMLInputElement);
/** @type {string[]} */
const inputHistory = [];
let historyIndex = 0;

/**
 * @param {string} text A query or a REPL command.
 * @returns {void}
 */
export function runReplInput(text) {
  pauseRun();
  sendCommand({ do: "execute", text });
}

/** @type {(prefix: string) => void} */
function submitQuery(prefix) {
  const text = queryInput.value.trim();
  if (text && text !== inputHistory.at(-1)) inputHistory.push(text);
  historyIndex = inputHistory.length;
  if (text || prefix === ":whynot ") runReplInput(prefix + text);
  queryInput.focus();
  queryInput.select();
}

getElement("submit-query").addEventListener("click", () => submitQuery(""));
getElement("why").addEventListener("click", () => submitQuery(":why "));
getElement("why-not").addEventListener("click", () => submitQuery(":whynot "));
getElement("undo").addEventListener("click", () => runReplInput(":undo"));
getElement("reload").addEventListener("click", () => runReplInput(":reload"));
queryInput.addEventListener("keydown", (event) => {
  const offset = { ArrowUp: -1, ArrowDown: 1 }[event.key];
  if (event.key === "Enter" && !event.isComposing) submitQuery("");
  if (!offset) return;
  event.preventDefault();
  historyIndex = Math.max(0, Math.min(historyIndex + offset, inputHistory.length));
  queryInput.value = inputHistory[historyIndex] ?? "";
});

/**
 * Wraps each part of `text` between backticks in a `code` element.
 * @type {(text: string) => (string | HTMLElement)[]}
 */
function renderInlineCode(text) {
  const segments = text.split("`");
  if (segments.length % 2 === 0) return [text];
  return segments.map((segment, index) => (index % 2 ? createHtml("code", {}, segment) : segment));
}

/**
 * @param {OutputItem} item
 * @param {string} [parentLocation] `file:line` of the parent finding, whose link is not repeated.
 * @returns {HTMLElement}
 */
function renderOutputItem(item, parentLocation) {
  if (item.kind !== "finding")
    return createHtml("pre", { class: item.kind }, item.text);
  const { text, location: span, because: causes } = item;
  const location = span ? `${span.file}:${span.start[0]}` : parentLocation;
  return createHtml(
    "div",
    { class: "finding" },
    createHtml(
      "p",
      {},
      ...renderInlineCode(text),
      " ",
      span && location !== parentLocation && renderSourceLink(span),
    ),
    causes.length > 0 &&
      createHtml(
        "div",
        { class: "causes" },
        ...causes.map((cause) => renderOutputItem(cause, location)),
      ),
  );
}

watchViewModel(({ output, selected, position }, command) => {
  const panel = getElement("output");
  if (output.length > 0 || command.do === "execute") {
    const round = formatInt(position.round + Number(position.isInsideRound));
    const roundText = `${position.isInsideRound ? "in" : "after"} round ${round}`;
    const context = command.do === "execute" ? `${selected?.name}, ${roundText}` : roundText;
    const heading = createHtml(
      "p",
      { class: "query-heading" },
      command.do === "execute" && createHtml("code", {}, command.text),
      createHtml("span", {}, context),
    );
    panel.replaceChildren(heading, ...output.map((item) => renderOutputItem(item)));
    panel.scrollTop = 0;
    panel.dataset.round = String(position.round);
    updateTabStop(panel);
  }
  panel.classList.toggle("stale", Number(panel.dataset.round ?? position.round) !== position.round);
});
