// The event log, and the filters that it shares with the sequence diagram.

/** @import { EventRow, EventTopic, RowPage } from "./types.js" */
import { createHtml, createSpan, formatInt, getElement, getElementAs, renderList } from "./dom.js";
import { renderSequenceDiagram } from "./sequence-diagram.js";
import {
  bindFilter,
  sendCommand,
  setViewState,
  viewModel,
  viewState,
  watchViewModel,
} from "./session.js";
import { renderSourceLink } from "./source.js";
import { goToRound } from "./timeline.js";

/** Loading earlier rows drops the newest rows in excess of this count. */
const MAX_ROWS = 1500;

const logContainer = getElement("log-container");
const filterInput = getElementAs("log-filter", HTMLInputElement);
const topicSelect = getElementAs("topic", HTMLSelectElement);
const moduleCheckbox = getElementAs("module-filter", HTMLInputElement);

/** @type {EventRow[]} */
let rows = [];
/** @type {RowPage["before"]} */
let earlierCursor = null;
/** The serialised rows, round and filters. When they change, loaded earlier rows are discarded. */
let lastStateKey = "";

/** @type {(showsMessages: boolean) => void} */
function selectTab(showsMessages) {
  getElement("log-tab").ariaPressed = String(!showsMessages);
  getElement("messages-tab").ariaPressed = String(showsMessages);
  topicSelect.hidden = showsMessages;
  setViewState({ showsMessages });
}

/**
 * Shows only the events of the selected module that contain `text`.
 * @type {(text: string) => void}
 */
export function filterLogByText(text) {
  [filterInput.value, topicSelect.value, moduleCheckbox.checked] = [text, "", true];
  Object.assign(viewState, { logFilter: [text], topic: null, onlyThisModule: true });
  selectTab(false);
}

bindFilter(filterInput, "logFilter");
topicSelect.addEventListener("change", () =>
  setViewState({ topic: /** @type {EventTopic | ""} */ (topicSelect.value) || null }),
);
moduleCheckbox.addEventListener("change", () =>
  setViewState({ onlyThisModule: moduleCheckbox.checked }),
);
getElement("log-tab").addEventListener("click", () => selectTab(false));
getElement("messages-tab").addEventListener("click", () => selectTab(true));
getElement("earlier").addEventListener("click", () => {
  sendCommand(() => (earlierCursor ? { do: "earlier", before: earlierCursor } : { do: "refresh" }));
});

/** @typedef {EventRow & {startsRound: boolean, isNewModule: boolean, isCurrentRound: boolean}} DisplayRow */

/**
 * Returns an empty cell unless `row` is the first of its round.
 * @type {(row: DisplayRow) => HTMLElement}
 */
export function renderRoundLink({ round, startsRound }) {
  if (!startsRound) return createSpan("round");
  const title = "Go to the end of this round";
  const seekToRound = () => goToRound(round);
  return createHtml("button", { class: "round", title, click: seekToRound }, formatInt(round));
}

/** @type {(row: DisplayRow) => string} */
export function getRowClasses({ topic, startsRound, isCurrentRound }) {
  return `${topic} ${startsRound ? "round-start" : ""} ${isCurrentRound ? "current-round" : ""}`;
}

/** @type {(row: DisplayRow) => HTMLElement} */
function renderLogRow(row) {
  return createHtml(
    "div",
    { class: `entry ${getRowClasses(row)} ${row.isTransition ? "transition" : ""}` },
    renderRoundLink(row),
    createHtml("span", { class: "module-name", title: row.module }, row.isNewModule && row.module),
    createSpan("event-text", row.text, row.location && renderSourceLink(row.location)),
  );
}

/** @returns {void} */
function renderLog() {
  if (!viewModel) return;
  const currentRound = viewModel.position.round + Number(viewModel.position.isInsideRound);
  const displayRows = rows.map((row, index) => ({
    ...row,
    startsRound: row.round !== rows[index - 1]?.round,
    isNewModule: row.round !== rows[index - 1]?.round || row.module !== rows[index - 1]?.module,
    isCurrentRound: row.round === currentRound,
  }));
  logContainer.style.setProperty("--digits", String(formatInt(currentRound).length));
  const nameLength = Math.min(14, Math.max(0, ...rows.map((row) => row.module.length)));
  logContainer.style.setProperty("--name-length", String(nameLength));
  const logRows = displayRows.filter((row) => row.to === undefined);
  renderList(getElement("log"), logRows, renderLogRow);
  const messageRows = displayRows.filter((row) => row.to !== undefined);
  renderSequenceDiagram(messageRows, viewModel.modules);
  getElement("earlier").hidden = earlierCursor === null;
  getElement("earlier").textContent =
    `Search earlier, from round ${formatInt(earlierCursor?.[0] ?? 0)}`;
  const isFiltered =
    viewState.logFilter.length > 0 ||
    viewState.onlyThisModule ||
    (viewState.topic && !viewState.showsMessages);
  const emptyText = isFiltered
    ? "Nothing matches"
    : viewState.showsMessages
      ? "No messages"
      : "Nothing has happened";
  getElement("no-rows").textContent =
    rows.length > 0 ? "" : `${emptyText} ${earlierCursor ? "in the latest rounds" : "so far"}.`;
}

const scrollToBottom = () => (logContainer.scrollTop = logContainer.scrollHeight);
new ResizeObserver(scrollToBottom).observe(logContainer);

watchViewModel((viewModel) => {
  const stateKey = JSON.stringify([
    viewModel.rows,
    viewModel.position.round,
    viewState.showsMessages,
    viewState.logFilter,
    viewState.topic,
  ]);
  if (viewModel.earlier) {
    rows = [...viewModel.earlier.rows, ...rows].slice(0, MAX_ROWS);
    earlierCursor = viewModel.earlier.before;
    renderLog();
  } else if (stateKey !== lastStateKey) {
    ({ rows, before: earlierCursor } = viewModel.rows);
    lastStateKey = stateKey;
    renderLog();
    scrollToBottom();
  }
});
