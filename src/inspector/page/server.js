// The backend that requests view models from `duapl inspect` over HTTP.

/** @import { PageCommand, ViewModel, ViewState } from "./types.js" */

/**
 * @typedef {object} Backend
 * @property {(command: PageCommand, viewState: ViewState) => Promise<ViewModel>} sendCommand
 * @property {() => void} interruptCommand
 */

/**
 * @param {string} path
 * @param {unknown} body
 * @returns {Promise<Response>}
 */
async function postJson(path, body) {
  const headers = {
    "Content-Type": "application/json",
    Authorization: `Bearer ${location.hash.slice(1)}`,
  };
  const request = fetch(path, { method: "POST", headers, body: JSON.stringify(body) });
  const response = await request.catch(() => {
    throw new Error("Cannot connect to `duapl inspect`. Check that it is still running.");
  });
  if (!response.ok) throw new Error((await response.text()) || response.statusText);
  return response;
}

/** @type {Backend} */
export const server = {
  sendCommand: async (command, viewState) =>
    (await postJson("command", { command, view: viewState })).json(),
  // On a connection error the pending command fails too, and reports it.
  interruptCommand: () => void postJson("interrupt", null).catch(() => {}),
};
