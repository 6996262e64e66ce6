import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["build/", ".cache/"] },
  js.configs.recommended,
  {
    languageOptions: { ecmaVersion: 2022 },
    rules: { eqeqeq: "error", "no-shadow": "error", "no-var": "error", "prefer-const": "error" },
  },
  { ignores: ["src/console/*.js"], languageOptions: { globals: globals.node } },
  { files: ["src/console/*.js"], languageOptions: { globals: globals.browser } },
];
