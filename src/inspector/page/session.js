// The view state, the current view model, and the queue that executes commands sequentially.

/** @import { PageCommand, ViewModel, ViewState } from "./types.js" */
import { openArchive } from "./archive.js";
import { getElement } from "./dom.js";
import { server } from "./server.js";

const BUSY_NOTICE_DELAY_MS = 400;
/** Must equal the end of `ROW_LIMIT_RANGE` in `protocol.rs`. */
const MAX_ROWS = 3200;

const archive = document.getElementById("archive")?.textContent;
const backend = archive ? openArchive(JSON.parse(archive)) : server;

/** @type {ViewState} */
export const viewState = {
  module: "",
  agentFilter: [],
  beliefFilter: [],
  rowLimit: 50,
  showsMessages: false,
  logFilter: [],
  topic: null,
  onlyThisModule: false,
  gridOrigin: [0, 0],
};

/** @type {ViewModel | null} */
export let viewModel = null;

/** @type {((viewModel: ViewModel, command: PageCommand) => void)[]} */
const listeners = [];
/** @type {Promise<unknown>} */
let queue = Promise.resolve();
let pendingCount = 0;
/** @type {Map<string, PageCommand>} */
const coalescedCommands = new Map();

/** @type {(listener: (viewModel: ViewModel, command: PageCommand) => void) => void} */
export function watchViewModel(listener) {
  listeners.push(listener);
}

/**
 * Enqueues `command`, and passes the resulting view model to the listeners.
 * @param {PageCommand | (() => PageCommand)} command A function is called when it is dequeued.
 * @returns {Promise<ViewModel | null>} `null` if the request failed.
 */
export function sendCommand(command) {
  pendingCount++;
  document.body.ariaBusy = "true";
  const reply = queue.then(() =>
    executeCommand(typeof command === "function" ? command() : command),
  );
  queue = reply
    .catch(reportError)
    .then(() => (document.body.ariaBusy = String(--pendingCount > 0)));
  return reply;
}

/**
 * Like `sendCommand`, but replaces a queued command of the same kind.
 * @type {(command: PageCommand) => void}
 */
export function sendCoalescedCommand(command) {
  const isQueued = coalescedCommands.has(command.do);
  coalescedCommands.set(command.do, command);
  if (isQueued) return;
  sendCommand(() => {
    const latestCommand = coalescedCommands.get(command.do) ?? command;
    coalescedCommands.delete(command.do);
    return latestCommand;
  });
}

/**
 * @param {PageCommand} command
 * @returns {Promise<ViewModel | null>}
 */
async function executeCommand(command) {
  const { module } = viewState;
  const busyTimer = setTimeout(
    () => (getElement("busy-notice").hidden = false),
    BUSY_NOTICE_DELAY_MS,
  );
  const reply = await backend
    .sendCommand(command, viewState)
    .catch((/** @type {Error} */ error) => {
      getElement("error-notice").textContent = error.message;
      return null;
    });
  clearTimeout(busyTimer);
  getElement("busy-notice").hidden = true;
  getElement("error-notice").hidden = reply !== null;
  if (!reply) return null;
  viewModel = reply;
  if (viewState.module === module) viewState.module = reply.selected?.name ?? "";
  for (const listener of listeners) listener(reply, command);
  return reply;
}

/** @returns {boolean} */
export function hasPendingCommand() {
  return pendingCount > 0;
}

/** @returns {void} */
export function interruptCommand() {
  backend.interruptCommand();
}

/** @type {(change: Partial<ViewState>) => void} */
export function setViewState(change) {
  Object.assign(viewState, change);
  sendCoalescedCommand({ do: "refresh" });
}

/** @returns {boolean} */
export function canShowMoreRows() {
  return !archive && viewState.rowLimit < MAX_ROWS;
}

/** @returns {void} */
export function showMoreRows() {
  setViewState({ rowLimit: Math.min(4 * viewState.rowLimit, MAX_ROWS) });
}

/**
 * @param {HTMLInputElement} input
 * @param {"agentFilter" | "beliefFilter" | "logFilter"} filter
 * @returns {void}
 */
export function bindFilter(input, filter) {
  input.addEventListener("input", () =>
    setViewState({ [filter]: input.value.match(/\S+/g) ?? [] }),
  );
}
