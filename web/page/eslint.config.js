import vue from "eslint-plugin-vue";
import typescript from "typescript-eslint";

export default [
  { ignores: ["src/protocol.d.ts"] },
  ...typescript.configs.recommended,
  ...vue.configs["flat/essential"],
  {
    files: ["**/*.vue"],
    languageOptions: { parserOptions: { parser: typescript.parser } },
    // A program's text and values must only ever be text on the page.
    rules: { "vue/no-v-html": "error" },
  },
];
