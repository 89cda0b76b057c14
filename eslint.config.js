import js from "@eslint/js";
import globals from "globals";

const MARKUP = ["innerHTML", "outerHTML", "insertAdjacentHTML"];

export default [
  { ignores: ["target"] },
  js.configs.recommended,
  { languageOptions: { globals: globals.browser } },
  { files: ["tests/**", "bench/**"], languageOptions: { globals: globals.node } },
  {
    files: ["crates/**"],
    rules: {
      "no-restricted-properties": [
        "error",
        ...MARKUP.map((property) => ({ property, message: "Text must stay text." })),
      ],
      // The modules are joined by dropping their imports, so a name cannot change on the way.
      "no-restricted-syntax": [
        "error",
        "ImportDefaultSpecifier, ImportNamespaceSpecifier, ExportDefaultDeclaration",
      ],
    },
  },
];
