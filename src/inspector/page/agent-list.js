// The list of agents and their modules.

/** @import { ModuleSummary } from "./types.js" */
import {
  createHtml,
  createSpan,
  formatCount,
  formatInt,
  getElement,
  getElementAs,
  renderList,
} from "./dom.js";
import { renderMoreRow } from "./module-view.js";
import { bindFilter, canShowMoreRows, setViewState, watchViewModel } from "./session.js";

bindFilter(getElementAs("agent-filter", HTMLInputElement), "agentFilter");

/** @type {(module: ModuleSummary & {isSelected: boolean}) => HTMLElement} */
function renderModuleRow(module) {
  const { name, depth, goalCount, planCount, stuckCount, isActive, hasControl, isSelected } =
    module;
  const selectModule = () => setViewState({ module: name });
  const stuckTitle = `${formatCount(stuckCount, "plan")} stuck`;
  const button = createHtml(
    "button",
    // During a run, the row may be replaced between `mousedown` and `click`.
    {
      class: "agent",
      title: name,
      "aria-current": isSelected,
      click: selectModule,
      mousedown: selectModule,
    },
    createHtml("span", {
      class: isActive ? "dot active" : "dot",
      title: isActive && "Active in this round",
    }),
    createSpan("name", depth > 0 ? name.slice(name.lastIndexOf(".") + 1) : name),
    hasControl && depth > 0 && createSpan("tag", "in control"),
    stuckCount > 0 && createHtml("span", { class: "tag stuck", title: stuckTitle }, "stuck"),
    createSpan("counts", `${formatCount(goalCount, "goal")}, ${formatCount(planCount, "plan")}`),
  );
  button.style.marginLeft = `${12 * Math.min(depth, 6)}px`;
  return button;
}

watchViewModel(({ modules, omittedModuleCount, selected }) => {
  const rows = modules.map((module) => ({ ...module, isSelected: module.name === selected?.name }));
  renderList(getElement("agents"), rows, renderModuleRow);
  renderList(
    getElement("more-agents"),
    omittedModuleCount ? [{ count: omittedModuleCount, canExpand: canShowMoreRows() }] : [],
    renderMoreRow,
  );
  getElement("agent-count").textContent = omittedModuleCount
    ? formatInt(modules.length + omittedModuleCount)
    : formatInt(modules.filter((module) => module.depth === 0).length);
});
