// The grid of an environment. A click adds an entity to a cell or clears the cell.

/** @import { Appearance, Drawing, EnvironmentView } from "./types.js" */
import { createHtml, createSvg, getElement, getElementAs, renderList } from "./dom.js";
import { sendCommand, setViewState, viewModel, viewState, watchViewModel } from "./session.js";

/** The maximum number of visible columns and rows. Must equal `VIEWPORT_CELLS` in `mod.rs`. */
const VIEWPORT_SIZE = 32;
const MAX_LABELS = 8;

const grid = getElementAs("grid", SVGSVGElement);
const environmentSelect = getElementAs("environment-name", HTMLSelectElement);

/** @type {EnvironmentView | undefined} */
let environment;
/** @type {string | null | undefined} The entity kind that a click adds; `null` clears the cell. */
let selectedKind;
let cursor = { x: 0, y: 0 };

/**
 * Draws `appearance` in the unit square.
 * @type {(appearance: Appearance) => SVGElement}
 */
function renderSprite({ kind, symbol, colour }) {
  const renderSymbol = (/** @type {string} */ className) =>
    createSvg(
      "text",
      { x: 50, y: 50, dy: ".36em", transform: "scale(.01)", class: className },
      symbol,
    );
  const shapeRenderers = {
    agent: () => [createSvg("circle", { cx: 0.5, cy: 0.5, r: 0.4 }), renderSymbol("initial")],
    bomb: () => [
      createSvg("circle", { cx: 0.46, cy: 0.58, r: 0.28 }),
      createSvg("path", { class: "stroke", d: "M.6 .4 .68 .28Q.74 .18 .84 .22" }),
      createSvg("circle", { class: "highlight", cx: 0.37, cy: 0.5, r: 0.06 }),
    ],
    stone: () => [createSvg("rect", { x: 0.06, y: 0.06, width: 0.88, height: 0.88, rx: 0.16 })],
    trap: () => [
      createSvg("circle", { class: "stroke", cx: 0.5, cy: 0.5, r: 0.38 }),
      createSvg("circle", { cx: 0.5, cy: 0.5, r: 0.2 }),
    ],
    gold: () => [createSvg("circle", { cx: 0.5, cy: 0.5, r: 0.3 }), renderSymbol("initial")],
    chest: () => [
      createSvg("path", {
        d: "M.14 .44Q.14 .2 .36 .2H.64Q.86 .2 .86 .44ZM.14 .49H.44V.6H.56V.49H.86V.8H.14Z",
      }),
    ],
    wumpus: () => [
      createSvg("path", { d: "M.16 .86V.14L.36 .3H.64L.84 .14V.86L.67 .74 .5 .86 .33 .74Z" }),
      ...[0.37, 0.63].map((cx) => createSvg("circle", { class: "initial", cx, cy: 0.5, r: 0.07 })),
    ],
    pit: () => [createSvg("ellipse", { cx: 0.5, cy: 0.5, rx: 0.4, ry: 0.28 })],
  };
  const renderShape = Object.entries(shapeRenderers).find(([name]) => name === kind)?.[1];
  return createSvg(
    "g",
    { class: `entity ${colour}`, "data-kind": kind },
    ...(renderShape?.() ?? [renderSymbol("symbol")]),
  );
}

/** @type {(appearance: Appearance) => SVGElement} */
function renderIcon(appearance) {
  return createSvg(
    "svg",
    { viewBox: "0 0 1 1", class: "icon", "aria-hidden": true },
    renderSprite(appearance),
  );
}

/**
 * Returns the range of visible cells. `getRow` converts between a y coordinate and a screen row.
 * @param {Drawing} drawing
 * @returns {{left: number, top: number, columns: number, rows: number, getRow: (y: number) => number}}
 */
function getViewport({ width, height, y_upwards }) {
  const [columns, rows] = [Math.min(width, VIEWPORT_SIZE), Math.min(height, VIEWPORT_SIZE)];
  const left = Math.min(viewState.gridOrigin[0], width - columns);
  const top = Math.min(viewState.gridOrigin[1], height - rows);
  return { left, top, columns, rows, getRow: (y) => (y_upwards ? 2 * top + rows - 1 - y : y) };
}

/** @type {(drawing: Drawing) => void} */
function renderGrid(drawing) {
  const { left, top, columns, rows, getRow } = getViewport(drawing);
  const margin = Math.max(columns, rows, 6) / 16;
  grid.setAttribute(
    "viewBox",
    `${left - margin} ${top - margin} ${columns + margin + 0.1} ${rows + margin + 0.1}`,
  );
  const backgroundKey = { left, top, columns, rows, isYUp: drawing.y_upwards };
  renderList(getElementAs("grid-background", SVGGElement), [backgroundKey], () => {
    const labelInterval = Math.max(columns, rows) > 20 || left + top > 0 ? 5 : 1;
    const createRange = (/** @type {number} */ start, /** @type {number} */ length) =>
      Array.from({ length }, (_, offset) => start + offset);
    const lines = [
      ...createRange(left, columns + 1).map((x) => `M${x} ${top}v${rows}`),
      ...createRange(top, rows + 1).map((y) => `M${left} ${y}h${columns}`),
    ];
    const hasLabel = (/** @type {number} */ coordinate) => coordinate % labelInterval === 0;
    // Browsers enforce a minimum font size, so a transform scales the text.
    /** @type {(x: number, y: number, coordinate: number) => SVGElement} */
    const renderLabel = (x, y, coordinate) => {
      const scale = (margin / 28) * Math.min(1, 3 / String(coordinate).length);
      return createSvg(
        "text",
        { dy: ".36em", transform: `translate(${x} ${y}) scale(${scale})` },
        String(coordinate),
      );
    };
    return createSvg(
      "g",
      {},
      createSvg("rect", { x: left, y: top, width: columns, height: rows }),
      createSvg("path", { d: lines.join("") }),
      ...createRange(left, columns)
        .filter(hasLabel)
        .map((x) => renderLabel(x + 0.5, top - margin / 2, x)),
      ...createRange(top, rows)
        .filter(hasLabel)
        .map((y) => renderLabel(left - margin / 2, getRow(y) + 0.5, y)),
    );
  });
  const visibleEntities = drawing.things.filter(
    ({ x, y }) => x >= left && x < left + columns && y >= top && y < top + rows,
  );
  const entities = visibleEntities.map((entity) => ({
    ...entity,
    row: getRow(entity.y),
    carried: drawing.addable.find(({ kind }) => entity.label?.endsWith(` ${kind}`)),
  }));
  renderList(getElementAs("entities", SVGGElement), entities, (entity) =>
    createSvg(
      "g",
      { transform: `translate(${entity.x} ${entity.row})` },
      createSvg("title", {}, entity.label ?? entity.kind),
      renderSprite(entity),
      entity.carried &&
        createSvg(
          "g",
          { class: "carried", transform: "translate(.5 -.12) scale(.62)" },
          renderSprite(entity.carried),
        ),
    ),
  );
  cursor = {
    x: Math.max(left, Math.min(cursor.x, left + columns - 1)),
    y: Math.max(top, Math.min(cursor.y, top + rows - 1)),
  };
  getElementAs("cursor", SVGRectElement).setAttribute(
    "transform",
    `translate(${cursor.x} ${getRow(cursor.y)})`,
  );
  const cursorLabels = visibleEntities
    .filter(({ x, y }) => x === cursor.x && y === cursor.y)
    .map((entity) => entity.label ?? entity.kind);
  getElement("cell").textContent = `(${cursor.x}, ${cursor.y}) ${cursorLabels.join("; ")}`;
  getElement("pan").hidden = columns === drawing.width && rows === drawing.height;
  const labelledEntities = visibleEntities.filter((entity) => entity.label).slice(0, MAX_LABELS);
  renderList(getElement("grid-legend"), labelledEntities, (entity) =>
    createHtml("span", {}, renderIcon(entity), `${entity.label} (${entity.x}, ${entity.y})`),
  );
}

/** @returns {void} */
function renderEnvironment() {
  const environments = viewModel?.environments ?? [];
  const names = environments.map(({ name }) => name);
  renderList(environmentSelect, names, (name) => createHtml("option", { value: name }, name));
  environment = environments.find(({ name }) => name === environmentSelect.value);
  getElement("environment").hidden = !environment;
  const drawing = environment?.drawing;
  getElement("environment").classList.toggle("has-grid", Boolean(drawing));
  getElement("environment-state").textContent =
    environment?.state ?? drawing?.notes.join("\n") ?? "";
  const kinds = (viewModel?.isLive && drawing?.addable) || [];
  if (selectedKind !== null && !kinds.some(({ kind }) => kind === selectedKind))
    selectedKind = kinds.at(-1)?.kind;
  const tools = kinds.length > 0 ? [...kinds.toReversed(), null] : [];
  grid.classList.toggle("editable", tools.length > 0);
  renderList(
    getElement("tools"),
    tools.map((appearance) => ({
      appearance,
      isSelected: (appearance?.kind ?? null) === selectedKind,
    })),
    ({ appearance, isSelected }) => {
      const selectKind = () => {
        selectedKind = appearance?.kind ?? null;
        renderEnvironment();
      };
      const title = appearance
        ? `A click on the grid adds a ${appearance.kind}`
        : "A click on the grid clears the cell";
      return createHtml(
        "button",
        { "aria-pressed": String(isSelected), title, click: selectKind },
        appearance && renderIcon(appearance),
        appearance?.kind ?? "clear",
      );
    },
  );
  if (drawing) renderGrid(drawing);
}

/** @returns {void} */
function editCell() {
  if (!environment || !viewModel?.isLive || selectedKind === undefined) return;
  const { round, changes } = viewModel.position;
  const discardsLaterChanges = changes.some(([changeRound]) => changeRound > round);
  if (discardsLaterChanges && !confirm(`Discard your changes after round ${round}?`)) return;
  const edit = { environment: environment.name, kind: selectedKind, ...cursor };
  sendCommand({ do: "edit", ...edit, discardsLaterChanges });
}

/**
 * Returns false, and leaves the cursor unchanged, if the pointer is outside the viewport.
 * @type {(event: MouseEvent) => boolean}
 */
function moveCursorToPointer(event) {
  if (!environment?.drawing) return false;
  const { left, top, columns, rows, getRow } = getViewport(environment.drawing);
  const point = new DOMPoint(event.clientX, event.clientY).matrixTransform(
    grid.getScreenCTM()?.inverse(),
  );
  const [x, y] = [Math.floor(point.x), getRow(Math.floor(point.y))];
  if (x < left || x >= left + columns || y < top || y >= top + rows) return false;
  if (x !== cursor.x || y !== cursor.y) {
    cursor = { x, y };
    renderGrid(environment.drawing);
  }
  return true;
}

/** @type {Record<string, [number, number] | undefined>} */
const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/**
 * Scrolls the viewport too if the cursor leaves it or `distance` exceeds 1.
 * @param {string} key
 * @param {number} distance
 * @returns {boolean} Whether `key` was handled.
 */
function moveCursor(key, distance) {
  const [direction, drawing] = [DIRECTIONS[key], environment?.drawing];
  if (!direction || !drawing) return false;
  const clampIndex = (/** @type {number} */ value, /** @type {number} */ length) =>
    Math.max(0, Math.min(value, length - 1));
  const deltaX = direction[0] * distance;
  const deltaY = direction[1] * (drawing.y_upwards ? -distance : distance);
  const { left, top, columns, rows } = getViewport(drawing);
  cursor = {
    x: clampIndex(cursor.x + deltaX, drawing.width),
    y: clampIndex(cursor.y + deltaY, drawing.height),
  };
  const isInViewport =
    cursor.x >= left && cursor.x < left + columns && cursor.y >= top && cursor.y < top + rows;
  const x = clampIndex(left + deltaX, drawing.width);
  const y = clampIndex(top + deltaY, drawing.height);
  if (isInViewport && distance === 1) renderGrid(drawing);
  else setViewState({ gridOrigin: [x, y] });
  return true;
}

grid.addEventListener("pointermove", moveCursorToPointer);
grid.addEventListener("pointerdown", (event) => {
  if (event.button === 0 && moveCursorToPointer(event)) editCell();
});
grid.addEventListener("keydown", (event) => {
  if (event.key === "Enter") editCell();
  else if (moveCursor(event.key, event.shiftKey ? VIEWPORT_SIZE / 2 : 1)) event.preventDefault();
});
for (const button of getElement("pan").querySelectorAll("button")) {
  button.addEventListener("click", () => moveCursor(button.value, VIEWPORT_SIZE / 2));
}
getElement("enlarge").addEventListener("click", () => {
  getElement("enlarge").ariaPressed = String(getElement("enlarge").ariaPressed !== "true");
});
environmentSelect.addEventListener("change", renderEnvironment);
watchViewModel(renderEnvironment);
