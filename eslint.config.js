import js from "@eslint/js";
import globals from "globals";

const pages = [
  "src/console/**/*.js",
  "examples/resume_in_browser/*.js",
  "examples/web_app/page.js",
];

export default [
  { ignores: ["build/", ".cache/"] },
  js.configs.recommended,
  {
    languageOptions: { ecmaVersion: 2022 },
    rules: { eqeqeq: "error", "no-shadow": "error", "no-var": "error", "prefer-const": "error" },
  },
  { ignores: pages, languageOptions: { globals: globals.node } },
  { files: pages, languageOptions: { globals: globals.browser } },
];
