import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["target"] },
  js.configs.recommended,
  // JavaScript under `src` is served to a browser. All the rest runs in Node.
  { files: ["src/**/*.js"], languageOptions: { globals: globals.browser } },
  { ignores: ["src/**"], languageOptions: { globals: globals.node } },
  { files: ["lang/vscode/*.js"], languageOptions: { sourceType: "commonjs" } },
];
