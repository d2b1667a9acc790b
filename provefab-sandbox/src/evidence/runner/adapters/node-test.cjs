// A node:test reporter that reports each test under the names of its suites.
"use strict";

const { resolve } = require("node:path");
const { claim, describe, exitQuietly, open } = require("./report.cjs");

/** @typedef {{ passed: boolean, data: any, children: Result[] }} Result */

// A file that is run without `--test` shows only now that it holds tests.
if (process.env.PROVEFAB_RUN) claim("node-test");
const emit = open();
exitQuietly();

/**
 * @param {Result} result
 * @param {string[]} parents
 * @param {string} [target] The outermost test on the way, which is what a name pattern must match.
 */
function tell({ passed, data, children }, parents, target) {
  const name = [...parents, data.name];
  const { type, error } = data.details;
  const isSuite = type === "suite";
  const own = !passed && error?.failureType !== "subtestsFailed";
  const test = { file: data.file?.replace(/^file:\/\//, ""), name, target: target ?? data.name };
  if (own && !data.todo) emit("failed", { ...test, text: describe(error?.cause ?? error) });
  else if (!isSuite) emit(data.skip || data.todo || data.expectFailure ? "skipped" : "passed", test);
  for (const child of children) tell(child, name, isSuite ? target : test.target);
}

/** @param {AsyncIterable<{ type: string, data: any }>} events */
module.exports = async function* report(events) {
  /** @type {Result[][]} Results that wait for their parent, by depth. */
  const waiting = [];
  /** @type {Map<string, string>} */
  const errors = new Map();
  for await (const { type, data } of events) {
    if (type === "test:stderr") {
      errors.set(resolve(data.file), (errors.get(resolve(data.file)) ?? "") + data.message);
    }
    if (type !== "test:pass" && type !== "test:fail") continue;
    const children = waiting.splice(data.nesting + 1).flat();
    const result = { passed: type === "test:pass", data, children };
    if (data.nesting > 0) (waiting[data.nesting] ??= []).push(result);
    else if (resolve(data.name) !== resolve(data.file ?? data.name)) tell(result, []);
    else if (!result.passed) {
      const file = resolve(data.name);
      emit("broken", { file, text: errors.get(file) ?? describe(data.details.error) });
    }
  }
  emit("end");
  yield "";
};
