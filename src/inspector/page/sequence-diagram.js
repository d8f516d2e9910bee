// Messages and events as a sequence diagram.

/** @import { ModuleSummary } from "./types.js" */
/** @import { DisplayRow } from "./event-log.js" */
import { createHtml, createSpan, getElement, renderList } from "./dom.js";
import { getRowClasses, renderRoundLink } from "./event-log.js";

/**
 * @param {DisplayRow[]} rows
 * @param {ModuleSummary[]} modules Their order is the order of the lifelines.
 * @returns {void}
 */
export function renderSequenceDiagram(rows, modules) {
  const moduleIndexes = new Map(modules.map((module, index) => [module.name, index]));
  const lifelines = [...new Set(rows.flatMap((row) => [row.module, row.to ?? ""]))].sort(
    (left, right) =>
      (moduleIndexes.get(left) ?? moduleIndexes.size) -
        (moduleIndexes.get(right) ?? moduleIndexes.size) ||
      left.localeCompare(right, "en", { numeric: true }),
  );
  getElement("diagram").hidden = rows.length === 0;
  getElement("diagram").style.setProperty("--lifeline-count", String(lifelines.length));
  renderList(getElement("lifelines"), lifelines, (name) =>
    createHtml("div", { title: name }, createHtml("span", {}, name)),
  );
  const arrows = rows.map((row) => ({
    ...row,
    start: lifelines.indexOf(row.module),
    end: lifelines.indexOf(row.to ?? ""),
    count: lifelines.length,
  }));
  renderList(getElement("arrows"), arrows, (row) => {
    const { start, end, count } = row;
    const direction = start < end ? "rightwards" : start > end ? "leftwards" : "loop";
    const title = `${row.module} to ${row.to}: ${row.text}`;
    const isRightAligned = start + end >= count;
    const arrowCell = createHtml(
      "div",
      { class: "arrow-cell", title, role: "img", "aria-label": title },
      createSpan(`arrow ${direction}`),
      createHtml("code", { class: isRightAligned ? "right-aligned" : "" }, row.text),
    );
    arrowCell.style.setProperty("--left", String(Math.min(start, end)));
    arrowCell.style.setProperty("--right", String(Math.max(start, end)));
    return createHtml(
      "div",
      { class: `message ${getRowClasses(row)}` },
      renderRoundLink(row),
      arrowCell,
    );
  });
}
