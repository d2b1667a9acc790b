// A Jest sequencer that keeps only the files of the tests that are asked for.
"use strict";

const files = new Set(require("./report.cjs").wanted()?.map((test) => test.file));

module.exports = class {
  /** @param {{ path: string }[]} tests */
  sort(tests) {
    return tests.filter((test) => files.has(test.path));
  }

  cacheResults() {}
};
