// The entry point. Each view registers its own view model listener when it is imported.

import "./agent-list.js";
import "./environment.js";
import { getElement, getElementAs } from "./dom.js";
import { sendCommand, watchViewModel } from "./session.js";

const helpDialog = getElementAs("help", HTMLDialogElement);

watchViewModel(({ title, isLive }) => {
  document.title = `${title} – duapl`;
  getElement("title").textContent = title;
  document.body.className = isLive ? "is-live" : "is-recorded";
});

getElement("theme").addEventListener("click", () => {
  const { style } = document.documentElement;
  const isDark = style.colorScheme
    ? style.colorScheme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
});
getElement("open-help").addEventListener("click", () => helpDialog.showModal());
getElement("close-help").addEventListener("click", () => helpDialog.close());

document.addEventListener("keydown", (event) => {
  if (event.target instanceof HTMLInputElement) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  if (event.key === "?") helpDialog.showModal();
  if (event.key === "/") {
    event.preventDefault();
    getElement("query").focus();
  }
});

// A new access token in the URL fragment means that the server has restarted.
addEventListener("hashchange", () => location.reload());
sendCommand({ do: "refresh" });
