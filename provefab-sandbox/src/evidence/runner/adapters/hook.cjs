// Loaded into every Node process of a test command. Where the process is a runner, it makes that report.
"use strict";

const { spawnSync } = require("node:child_process");
const { appendFileSync, realpathSync } = require("node:fs");
const { join } = require("node:path");
const { isMainThread } = require("node:worker_threads");
const { claim, escaped, exitQuietly, wanted } = require("./report.cjs");

// These run no test, and would object to probes and planted failures.
const LINTERS =
  /^(@arethetypeswrong\/cli|@biomejs\/biome|cspell|dtslint|eclint|eslint|jshint|knip|markdownlint-cli2?|oxlint|prettier|publint|(semi|ts-)?standard|size-limit|stylelint|tsd|tslint|xo)$/;
const { env } = process;

/** The package whose program this process runs, and the program's path within it. */
function program() {
  try {
    const path = realpathSync(process.argv[1]);
    const [, name, file] = /.*\/node_modules\/((?:@[^/]+\/)?[^/]+)\/(.*)/.exec(path) ?? [];
    return [name ?? "", file ?? ""];
  } catch {
    return ["", ""];
  }
}

/**
 * `words` without some options.
 * @param {string[]} words
 * @param {RegExp} valued Options whose value may be the next word.
 * @param {RegExp} [plain] Options that stand alone.
 */
function without(words, valued, plain = /^$/) {
  return words.filter((word, index) => {
    const option = word.split("=")[0];
    const isCount = /^\d+$/.test(word) && words[index - 1] === "--bail";
    return !valued.test(option) && !plain.test(option) && !valued.test(words[index - 1]) && !isCount;
  });
}

/**
 * Runs Jest or Vitest, which write the same JSON. Their exit code follows it on a line of its own.
 * @param {string} runner
 * @param {(report: string, files?: string[]) => string[]} options
 */
function reportAsJson(runner, options) {
  const report = claim(runner);
  const tests = wanted();
  const valued = /^--(reporters?|outputFile(\.\w+)?)$/;
  process.argv = without(process.argv, valued, /^(-b|--(bail|json|coverage|collectCoverage|watch(All)?))$/);
  process.argv.push(...options(report, tests && [...new Set(tests.map((test) => test.file))]));
  if (env.PROVEFAB_BAIL) process.argv.push("--bail=1");
  if (tests) {
    const pattern = tests.map((test) => test.name.map(escaped).join("( | > )")).join("|");
    process.argv = without(process.argv, /^(-t|--testNamePattern)$/);
    process.argv.push(`--testNamePattern=^ ?(${pattern})$`);
  }
  exitQuietly((code) => appendFileSync(report, `\nprovefab: exit ${code}\n`));
}

function jest() {
  reportAsJson("jest", (report, files) => [
    "--json",
    `--outputFile=${report}`,
    "--reporters=default",
    "--coverage=false",
    "--watchAll=false",
    ...(files ? [`--testSequencer=${__dirname}/jest-files.cjs`] : []),
  ]);
}

function vitest() {
  if (["bench", "list", "init"].includes(process.argv[2])) return;
  reportAsJson("vitest", (report, files = []) => [
    ...files,
    "--reporter=json",
    "--reporter=dot",
    `--outputFile.json=${report}`,
    "--coverage.enabled=false",
    "--watch=false",
  ]);
}

function mocha() {
  claim("mocha");
  process.argv = without(process.argv, /^(-R|--reporter)$/, /^(-b|--bail|-p|--parallel|-w|--watch)$/);
  process.argv.push("--reporter", `${__dirname}/mocha.cjs`);
  // Versions without parallel runs refuse the option.
  const { version } = require(join(realpathSync(process.argv[1]), "../../package.json"));
  if (parseInt(version) >= 8) process.argv.push("--no-parallel");
  exitQuietly();
}

// Node reads its own options before this file runs, so another set of them takes another process.
function nodeTest() {
  claim("node-test");
  const tests = wanted();
  const options = without(process.execArgv, /^--test-reporter(-destination)?$/);
  options.push(`--test-reporter=${__dirname}/node-test.cjs`);
  const names = new Set(tests?.map((test) => `--test-name-pattern=/^${escaped(test.target)}$/`));
  const files = tests ? [...new Set(tests.map((test) => test.file))] : process.argv.slice(1);
  const { signal } = spawnSync(process.execPath, [...options, ...names, ...files], { stdio: "inherit" });
  process.exit(signal ? 1 : 0);
}

// Old source with new tests may not fit the types. What tsc emits all the same can still be run.
function typescript() {
  if (process.argv.some((word) => /^--noEmit$/i.test(word))) process.exit(0);
  exitQuietly();
}

if (env.PROVEFAB_RUN && isMainThread) {
  env.PATH = `${__dirname}/bin:${env.PATH}`;
  const [name, file] = program();
  if (process.execArgv.includes("--test")) nodeTest();
  else if (LINTERS.test(name)) process.exit(0);
  else if (/^jest(-cli)?$/.test(name) || `${name}/${file}` === "react-scripts/scripts/test.js") jest();
  else if (name === "vitest") vitest();
  else if (name === "mocha" && file.startsWith("bin/")) mocha();
  else if (name === "ava" && !process.argv.includes("--tap")) process.argv.push("--tap");
  else if (name === "typescript" && env.PROVEFAB_LENIENT) typescript();
  else require("./tape.cjs");
}
