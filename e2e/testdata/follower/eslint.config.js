import js from "@eslint/js";

// tsc reports undefined names, and knows Node's globals.
export default [js.configs.recommended, { rules: { "no-undef": "off", eqeqeq: "error", "prefer-const": "error" } }];
