// The goals, plans, messages and beliefs of the selected module.

/** @import { ModuleItem } from "./types.js" */
import { runReplInput } from "./query-box.js";
import { createHtml, createSpan, formatInt, getElement, getElementAs, renderList } from "./dom.js";
import { highlightText } from "./highlight.js";
import { filterLogByText } from "./event-log.js";
import { bindFilter, canShowMoreRows, showMoreRows, viewModel, watchViewModel } from "./session.js";
import { revealSpan } from "./source.js";

const CHANGE_MARKERS = { added: "+", removed: "−", advanced: "›" };

bindFilter(getElementAs("belief-filter", HTMLInputElement), "beliefFilter");

/**
 * Returns a placeholder for `count` omitted rows.
 * @type {(omitted: {count: number, canExpand: boolean, noun?: string}) => HTMLElement}
 */
export function renderMoreRow({ count, canExpand, noun }) {
  const text = `${formatInt(count)} more${noun ? ` of ${noun}` : ""}`;
  if (canExpand) return createHtml("button", { class: "more", click: showMoreRows }, text);
  return createHtml("p", { class: "more" }, text);
}

/**
 * Returns the REPL command that explains `item`, or `null` for a recorded run or a removed plan.
 * @type {(item: ModuleItem) => string | null}
 */
function getExplainCommand({ section, change, status, subject }) {
  const isRemoved = change === "removed";
  if (!viewModel?.isLive || (section === "plans" && isRemoved)) return null;
  const holds = section === "beliefs" ? !isRemoved : status === "achieved";
  return `${holds ? ":why" : ":whynot"} ${subject}`.trim();
}

/** @type {(item: ModuleItem & {canExpand: boolean}) => HTMLElement} */
function renderItem(item) {
  const { section, text, label, status, change, location: span, subject, canExpand } = item;
  if (item.omittedCount) return renderMoreRow({ count: item.omittedCount, canExpand, noun: label });
  const command = getExplainCommand(item);
  const explainItem = () => {
    if (span) revealSpan(span);
    if (command) runReplInput(command);
    else filterLogByText(subject ?? "");
  };
  const hint = !command ? "history" : command.startsWith(":whynot") ? "why not?" : "why?";
  const tag = status && createSpan(`tag ${status.split(" ")[0]}`, status);
  const isPlan = section === "plans";
  // One inline block per step, so that lines wrap between steps.
  const renderSteps = () =>
    text.split(/(?<=; )/).map((step) => createSpan("step", ...highlightText(step)));
  return createHtml(
    subject === undefined ? "div" : "button",
    { class: `item ${change ?? ""}`, click: subject !== undefined && explainItem },
    createHtml(
      "span",
      { class: "change-marker", role: "img", "aria-label": change ?? "" },
      change && CHANGE_MARKERS[change],
    ),
    createSpan(
      "body",
      isPlan && createSpan("label", label ?? text, tag),
      (!isPlan || label) &&
        createHtml("code", {}, ...(isPlan ? renderSteps() : highlightText(text))),
      !isPlan && tag,
    ),
    subject !== undefined && createSpan("hint", hint),
  );
}

watchViewModel(({ selected, items: moduleItems }) => {
  const counts = {
    goals: selected?.goalCount,
    plans: selected?.planCount,
    beliefs: selected?.beliefCount,
  };
  getElement("module").textContent = selected?.name ?? "No agents";
  for (const section of /** @type {const} */ (["goals", "plans", "messages", "beliefs"])) {
    const items = moduleItems.filter((item) => item.section === section);
    // Rules rarely change, so they are sorted after facts.
    const getSortKey = (/** @type {ModuleItem} */ item) => Number(/^[^']*:-/.test(item.text));
    if (section === "beliefs") items.sort((left, right) => getSortKey(left) - getSortKey(right));
    renderList(
      getElement(section),
      items.map((item) => ({ ...item, canExpand: canShowMoreRows() })),
      renderItem,
    );
    if (section === "messages") getElement("messages-section").hidden = items.length === 0;
    else getElement(`${section}-count`).textContent = formatInt(counts[section] ?? 0);
  }
});

getElement("why-idle").addEventListener("click", () => runReplInput(":whynot"));
