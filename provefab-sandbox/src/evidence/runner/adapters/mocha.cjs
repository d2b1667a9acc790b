// A Mocha reporter that reports each test, and runs only those that are asked for.
"use strict";

const { describe, open, wanted } = require("./report.cjs");

/** @type {(test: any) => string[]} */
const titles = (test) => (test ? [...titles(test.parent), test.title].filter(Boolean) : []);
/** @param {any} test */
const place = (test) => ({ file: test.file ?? "", name: titles(test) });

/** @param {any} runner */
module.exports = function Reporter(runner) {
  const emit = open();
  const key = (/** @type {{ file: string, name: string[] }} */ test) => [test.file, ...test.name].join("\n");
  const keys = wanted()?.map(key);
  /** @param {any} suite */
  const narrow = (suite) => {
    suite.bail(Boolean(process.env.PROVEFAB_BAIL));
    if (keys) suite.tests = suite.tests.filter((/** @type {any} */ test) => keys.includes(key(place(test))));
    suite.suites.forEach(narrow);
  };
  /** @param {any} test */
  const isDue = (test) => !test.state && (test.fullTitle().search(runner._grep) >= 0) !== Boolean(runner._invert);
  /** @type {(suite: any, event: string, text?: string) => void} */
  const tellRest = (suite, event, text) =>
    suite.eachTest((/** @type {any} */ test) => isDue(test) && emit(event, { ...place(test), text }));

  narrow(runner.suite);
  runner.on("start", () => tellRest(runner.suite, "listed"));
  runner.on("pass", (/** @type {any} */ test) => emit("passed", place(test)));
  runner.on("pending", (/** @type {any} */ test) => emit("skipped", place(test)));
  runner.on("fail", (/** @type {any} */ test, /** @type {unknown} */ error) => {
    const text = describe(error);
    if (test.type === "test") return emit("failed", { ...place(test), text });
    // A hook failed, or something threw outside any test. Mocha gives up on the rest of the suite.
    emit("failed", { ...place(test.ctx?.currentTest ?? test), text });
    if (test.type === "hook") tellRest(test.parent, "failed", text);
  });
  runner.on("end", () => emit("end"));
};
