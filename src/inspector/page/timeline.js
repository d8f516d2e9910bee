// The playback controls: run, pause, step and seek.

/** @import { RunPosition } from "./types.js" */
import { createHtml, formatInt, getElement, getElementAs, renderList } from "./dom.js";
import {
  hasPendingCommand,
  interruptCommand,
  sendCoalescedCommand,
  sendCommand,
  viewModel,
  watchViewModel,
} from "./session.js";

const slider = getElementAs("slider", HTMLInputElement);
const roundInput = getElementAs("round", HTMLInputElement);
const speedSelect = getElementAs("speed", HTMLSelectElement);

/** @type {object | null} A token that identifies the active `toggleRun` loop. */
let activeRun = null;
let isDragging = false;

/** @type {(run: object | null) => void} */
function setActiveRun(run) {
  activeRun = run;
  getElement("run").classList.toggle("running", run !== null);
  getElement("run-label").textContent = run ? "Pause" : "Run";
}

/** @returns {void} */
export function pauseRun() {
  setActiveRun(null);
}

/** @returns {Promise<void>} */
async function toggleRun() {
  if (activeRun) return pauseRun();
  const run = {};
  setActiveRun(run);
  while (activeRun === run) {
    const roundsPerSecond = Number(speedSelect.value);
    const delay = new Promise((resolve) =>
      setTimeout(resolve, roundsPerSecond ? 1000 / roundsPerSecond : 0),
    );
    const reply = await sendCommand({ do: roundsPerSecond ? "step" : "run" });
    if (!reply?.canContinue && activeRun === run) pauseRun();
    await delay;
  }
}

/** @type {(round: number) => void} */
export function goToRound(round) {
  pauseRun();
  sendCoalescedCommand({ do: "go-to", round });
}

/** @returns {void} */
function goToPreviousRound() {
  pauseRun();
  sendCommand(() => {
    const { round = 0, isInsideRound = false } = viewModel?.position ?? {};
    return { do: "go-to", round: Math.max(0, isInsideRound ? round : round - 1) };
  });
}

/** @type {(kind: "step" | "next-transition") => void} */
function sendStepCommand(kind) {
  pauseRun();
  if (kind === "step" || viewModel?.isLive) sendCommand({ do: kind });
}

/** @type {[button: string, key: string, action: () => void][]} */
const controls = [
  ["start", "Home", () => goToRound(0)],
  ["back", "ArrowLeft", goToPreviousRound],
  ["run", " ", toggleRun],
  ["step", "ArrowRight", () => sendStepCommand("step")],
  ["next-transition", "n", () => sendStepCommand("next-transition")],
  ["end", "End", () => goToRound(viewModel?.position.furthestRound ?? 0)],
];
for (const [button, , action] of controls) getElement(button).addEventListener("click", action);

document.addEventListener("keydown", (event) => {
  const target = event.target instanceof Element ? event.target : document.body;
  const shouldIgnore =
    event.defaultPrevented ||
    event.altKey ||
    event.ctrlKey ||
    event.metaKey ||
    target.closest(event.key === " " ? "input, select, button, dialog" : "input, select, dialog");
  const control = controls.find(([, key]) => key.toLowerCase() === event.key.toLowerCase());
  if (shouldIgnore || !control) return;
  event.preventDefault();
  // Key repeat must not enqueue commands faster than they complete.
  if (!event.repeat || !hasPendingCommand()) control[2]();
});

getElement("stop").addEventListener("click", () => {
  pauseRun();
  interruptCommand();
});
slider.addEventListener("input", () => goToRound(slider.valueAsNumber));
slider.addEventListener("pointerdown", () => (isDragging = true));
for (const name of ["pointerup", "pointercancel"]) {
  document.addEventListener(name, () => (isDragging = false));
}
roundInput.addEventListener("focus", pauseRun);
roundInput.addEventListener("change", () => {
  const round = Number(roundInput.value.replaceAll(",", ""));
  if (roundInput.value.trim() && Number.isSafeInteger(round) && round >= 0) goToRound(round);
  else if (viewModel) renderPosition(viewModel.position);
});

/** @type {(position: RunPosition) => void} */
function renderPosition({ round, isInsideRound, furthestRound, end, changes }) {
  slider.max = String(furthestRound);
  if (!isDragging) slider.value = String(round);
  roundInput.value = formatInt(round);
  roundInput.style.width = `${Math.max(2, formatInt(Math.max(round, furthestRound)).length) + 2}ch`;
  getElement("furthest-round").textContent = `of ${formatInt(furthestRound)}`;
  const status = end ?? (isInsideRound ? `in round ${formatInt(round + 1)}` : "");
  getElement("status").textContent = status;
  getElement("status").dataset.status = status;
  for (const id of ["start", "back"])
    getElement(id).ariaDisabled = String(round === 0 && !isInsideRound);
  for (const id of ["run", "step", "next-transition"])
    getElement(id).ariaDisabled = String(end !== null);
  getElement("end").ariaDisabled = String(round >= furthestRound);
  getElement("undo").hidden = !changes.some(([changeRound]) => changeRound <= round);
  const marks = changes.map(([changeRound, text]) => ({
    changeRound,
    text,
    fraction: changeRound / (furthestRound || 1),
  }));
  renderList(getElement("changes"), marks, ({ changeRound, text, fraction }) => {
    const title = `Your change after round ${formatInt(changeRound)}: ${text}`;
    const mark = createHtml("button", { title, tabindex: -1, click: () => goToRound(changeRound) });
    mark.style.left = `${100 * fraction}%`;
    return mark;
  });
}

watchViewModel((viewModel) => renderPosition(viewModel.position));
