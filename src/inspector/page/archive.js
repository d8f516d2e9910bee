// The backend of a page that `--html` wrote: it builds view models from the embedded archive.

/** @import { EnvironmentView, EventRow, ModuleItem, ModuleSummary, Thing } from "./types.js" */
/** @import { PageCommand, RowPage, SourceText, ViewModel, ViewState } from "./types.js" */
/** @import { Backend } from "./server.js" */

/**
 * Delta encoding of a list by round. A `[start, end]` pair is a slice of the previous list.
 * @template T
 * @typedef {[round: number, deltas: (T | [start: number, end: number])[]][]} DeltaList
 */
/**
 * The data that `archive.rs` embeds in the page.
 * @typedef {object} Archive
 * @property {string} title
 * @property {number} lastRound
 * @property {string} end
 * @property {SourceText[]} files
 * @property {DeltaList<ModuleSummary | ModuleItem>[]} agents
 * @property {DeltaList<EnvironmentView | Thing>} environments
 * @property {EventRow[]} log
 * @property {EventRow[]} messages
 */

const PAGE_SIZE = 100;
/** The number of `run` commands that replay the whole archive. */
const FULL_SPEED_STEP_COUNT = 100;

/**
 * Returns a function that decodes the list at a round. It restarts only to seek backwards.
 * @template {object} T
 * @param {DeltaList<T>} deltaList
 * @returns {(round: number) => T[]}
 */
function createDeltaReader(deltaList) {
  let appliedCount = 0;
  /** @type {T[]} */
  let rows = [];
  return (round) => {
    if (appliedCount > 0 && deltaList[appliedCount - 1][0] > round) [appliedCount, rows] = [0, []];
    for (; appliedCount < deltaList.length && deltaList[appliedCount][0] <= round; appliedCount++) {
      const previousRows = rows;
      rows = deltaList[appliedCount][1].flatMap((delta) =>
        Array.isArray(delta) ? previousRows.slice(...delta) : [delta],
      );
    }
    return rows;
  };
}

/** @type {(filter: string[], text: string) => boolean} */
function matchesFilter(filter, text) {
  return filter.every((word) => text.includes(word));
}

/**
 * Returns the last `PAGE_SIZE` rows before index `end` that match the filters of `viewState`.
 * @type {(allRows: EventRow[], end: number, viewState: ViewState) => RowPage}
 */
function searchRows(allRows, end, viewState) {
  const rows = [];
  for (; end > 0 && rows.length < PAGE_SIZE; end--) {
    const row = allRows[end - 1];
    const matchesModule =
      !viewState.onlyThisModule || row.module === viewState.module || row.to === viewState.module;
    const matchesTopic =
      viewState.showsMessages || !viewState.topic || row.topic === viewState.topic;
    const matchesText = matchesFilter(viewState.logFilter, `${row.module} ${row.text}`);
    if (matchesModule && matchesTopic && matchesText) rows.push(row);
  }
  return { rows: rows.reverse(), before: end > 0 ? [allRows[end - 1].round, end] : null };
}

/** @type {(rows: (EnvironmentView | Thing)[]) => EnvironmentView[]} */
function assembleEnvironments(rows) {
  /** @type {EnvironmentView[]} */
  const environments = [];
  for (const row of rows) {
    if ("kind" in row) environments.at(-1)?.drawing?.things.push(row);
    else environments.push({ ...row, drawing: row.drawing && { ...row.drawing, things: [] } });
  }
  return environments;
}

/** @type {(archive: Archive) => Backend} */
export function openArchive(archive) {
  const agentReaders = archive.agents.map(createDeltaReader);
  const readEnvironments = createDeltaReader(archive.environments);
  let round = 0;

  /**
   * @param {PageCommand} command
   * @param {ViewState} viewState
   * @returns {ViewModel}
   */
  function buildViewModel(command, viewState) {
    if (command.do === "step") round++;
    if (command.do === "run") round += Math.ceil(archive.lastRound / FULL_SPEED_STEP_COUNT);
    if (command.do === "go-to") round = command.round;
    round = Math.min(round, archive.lastRound);

    /** @type {{summary: ModuleSummary, items: ModuleItem[]}[]} */
    const views = [];
    for (const row of agentReaders.flatMap((readAgent) => readAgent(round))) {
      if ("depth" in row) views.push({ summary: row, items: [] });
      else views.at(-1)?.items.push(row);
    }
    const selectedView =
      views.find((view) => view.summary.name === viewState.module) ?? views.at(0);
    const matchingModules = views
      .map((view) => view.summary)
      .filter((module) => matchesFilter(viewState.agentFilter, module.name));
    const visibleModules = matchingModules.slice(0, 4 * viewState.rowLimit);
    const rows = viewState.showsMessages ? archive.messages : archive.log;
    const end = round === archive.lastRound ? archive.end : null;
    return {
      title: archive.title,
      loadCount: 0,
      isLive: false,
      position: { round, isInsideRound: false, furthestRound: archive.lastRound, end, changes: [] },
      canContinue: !end,
      files: archive.files.map((source, file) => [file, source.path]),
      modules: visibleModules,
      omittedModuleCount: matchingModules.length - visibleModules.length,
      selected: selectedView?.summary ?? null,
      items: (selectedView?.items ?? []).filter(
        ({ section, omittedCount, text }) =>
          section !== "beliefs" || omittedCount || matchesFilter(viewState.beliefFilter, text),
      ),
      environments: assembleEnvironments(readEnvironments(round)),
      rows: searchRows(rows, rows.findLastIndex((row) => row.round <= round) + 1, viewState),
      breakpoints: [],
      output: [],
      source: command.do === "source" ? archive.files[command.file] : null,
      earlier:
        command.do === "earlier" ? searchRows(rows, command.before[1] ?? 0, viewState) : null,
    };
  }

  return {
    sendCommand: async (command, viewState) => buildViewModel(command, viewState),
    interruptCommand() {},
  };
}
