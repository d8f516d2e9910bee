// Starts `duapl lsp` for 2APL, 3APL and `.mas` files, and for the Prolog files that they load.

const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

/** @type {LanguageClient | undefined} */
let client;

/** @returns {Promise<void>} */
async function activate() {
  const command = vscode.workspace.getConfiguration("duapl").get("path", "duapl");
  const documentSelector = [
    ...["file", "untitled"].flatMap((scheme) =>
      ["2apl", "3apl", "mas"].map((language) => ({ scheme, language })),
    ),
    // Matched by glob: the language ID of a `.pl` file depends on the installed extensions.
    { scheme: "file", pattern: "**/*.pl" },
  ];
  client = new LanguageClient("duapl", { command, args: ["lsp"] }, { documentSelector });
  try {
    await client.start();
  } catch {
    client = undefined;
    vscode.window.showErrorMessage(
      `"${command} lsp" did not start. Install duapl, or set duapl.path to its path.`,
    );
  }
}

/** @returns {Promise<void> | undefined} */
function deactivate() {
  return client?.stop();
}

module.exports = { activate, deactivate };
