// DOM helpers. Strings are always inserted as text nodes, never parsed as markup.

/** @typedef {Node | string | null | undefined | false} Child */
/** @typedef {Record<string, string | number | boolean | undefined | (() => void)>} Attributes */

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes A function value becomes the listener for that event name.
 * @param {Child[]} children
 * @returns {E}
 */
function populateElement(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== undefined && value !== false) element.setAttribute(name, String(value));
  }
  element.append(...children.flatMap((child) => (child ? [child] : [])));
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes]
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function createHtml(tag, attributes = {}, ...children) {
  return populateElement(document.createElement(tag), attributes, children);
}

/**
 * @param {string} tag
 * @param {Attributes} [attributes]
 * @param {Child[]} children
 * @returns {SVGElement}
 */
export function createSvg(tag, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  return populateElement(element, attributes, children);
}

/** @type {(className: string, ...children: Child[]) => HTMLElement} */
export function createSpan(className, ...children) {
  return createHtml("span", { class: className }, ...children);
}

/**
 * @template {Element} E
 * @param {string} id
 * @param {new () => E} elementClass
 * @returns {E}
 */
export function getElementAs(id, elementClass) {
  const element = document.getElementById(id);
  if (element instanceof elementClass) return element;
  throw new Error(`no ${elementClass.name} has the id "${id}"`);
}

/** @type {(id: string) => HTMLElement} */
export function getElement(id) {
  return getElementAs(id, HTMLElement);
}

/** @type {WeakMap<Element, string>} */
const keyByElement = new WeakMap();

/**
 * Renders `items` as the children of `container`. Elements of unchanged items are reused, which
 * preserves focus, text selection and a pending click.
 * @template T
 * @param {Element} container
 * @param {T[]} items
 * @param {(item: T) => Element} renderItem Its result must depend only on `item`.
 * @returns {void}
 */
export function renderList(container, items, renderItem) {
  const focusedIndex = getVisibleButtons(container).findIndex(
    (button) => button === document.activeElement,
  );
  const itemKeys = items.map((item) => JSON.stringify(item));
  const keySet = new Set(itemKeys);
  for (const child of [...container.children]) {
    if (!keySet.has(keyByElement.get(child) ?? "")) child.remove();
  }
  let nextChild = container.firstElementChild;
  itemKeys.forEach((key, index) => {
    if (nextChild && keyByElement.get(nextChild) === key) nextChild = nextChild.nextElementSibling;
    else keyByElement.set(container.insertBefore(renderItem(items[index]), nextChild), key);
  });
  while (container.children.length > items.length) container.lastElementChild?.remove();
  const buttons = getVisibleButtons(container);
  if (focusedIndex >= 0 && !container.contains(document.activeElement)) {
    buttons[Math.min(focusedIndex, buttons.length - 1)]?.focus({ preventScroll: true });
  }
  const list = container.closest(".list");
  if (list) updateTabStop(list);
}

/** @type {(container: Element) => HTMLButtonElement[]} */
function getVisibleButtons(container) {
  return [...container.querySelectorAll("button")].filter((button) => !button.hidden);
}

/**
 * Roving tabindex: `list` has one tab stop, and the arrow keys move the focus within it.
 * @type {(list: Element) => void}
 */
export function updateTabStop(list) {
  const buttons = getVisibleButtons(list);
  const tabStop =
    buttons.find((button) => button === document.activeElement) ??
    buttons.find((button) => button.ariaCurrent === "true") ??
    buttons.at(list.id === "log-container" ? -1 : 0);
  for (const button of buttons) button.tabIndex = button === tabStop ? 0 : -1;
}

document.addEventListener("keydown", (event) => {
  const list = event.target instanceof Element && event.target.closest(".list");
  if (!list || (event.key !== "ArrowDown" && event.key !== "ArrowUp")) return;
  const buttons = getVisibleButtons(list);
  const index = buttons.findIndex((button) => button === event.target);
  if (index < 0) return;
  event.preventDefault();
  buttons[index + (event.key === "ArrowDown" ? 1 : -1)]?.focus();
  updateTabStop(list);
});

/** @type {(count: number) => string} */
export function formatInt(count) {
  return count.toLocaleString("en");
}

/**
 * Returns, for example, `1 plan` or `2,000 plans`.
 * @type {(count: number, noun: string) => string}
 */
export function formatCount(count, noun) {
  return `${formatInt(count)} ${noun}${count === 1 ? "" : "s"}`;
}
