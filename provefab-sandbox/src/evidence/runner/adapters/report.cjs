// The file through which a JavaScript runner reports, one JSON object a line.
"use strict";

// Tests may replace any of these, so they are taken before a test runs.
const { existsSync, openSync, readFileSync, writeSync } = require("node:fs");
const { stringify } = JSON;

const LONGEST_TEXT = 16000;

/** @typedef {{ file: string, name: string[], target: string }} Wanted */

/**
 * Makes this process the runner that reports, and leaves the processes that it starts alone.
 * @param {string} runner
 * @returns {string} The path of its report.
 */
function claim(runner) {
  const { env } = process;
  env.PROVEFAB_REPORT = `${env.PROVEFAB_RUN}/${process.pid}.${runner}.report`;
  env.NODE_OPTIONS = (env.NODE_OPTIONS ?? "").replace(env.PROVEFAB_NODE_OPTIONS ?? "", "").trim();
  delete env.PROVEFAB_RUN;
  openSync(env.PROVEFAB_REPORT, "a");
  return env.PROVEFAB_REPORT;
}

/**
 * The tests that the claimed runner is asked for, or nothing for all of them.
 * @returns {Wanted[] | undefined}
 */
function wanted() {
  const file = (process.env.PROVEFAB_REPORT ?? "").replace(/\d+\.([\w-]+)\.report$/, "$1.select");
  return existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : undefined;
}

/** @returns {(event: string, fields?: { file?: string, name?: string[], target?: string, text?: string }) => void} */
function open() {
  const file = openSync(process.env.PROVEFAB_REPORT ?? "", "a");
  return (event, fields = {}) => {
    const text = fields.text?.slice(0, LONGEST_TEXT);
    writeSync(file, `${stringify({ event, ...fields, text })}\n`);
  };
}

/**
 * Makes the process exit with 0. Failures are reported one by one, and must not stop a chain of runners.
 * @param {(code: number) => void} [note] Told the code that it would have had.
 */
function exitQuietly(note) {
  /** @type {any} */
  const node = process;
  const { emit, reallyExit } = node;
  /** @param {number} code */
  const finish = (code) => {
    note?.(code);
    note = undefined;
    return (process.exitCode = 0);
  };
  node.emit = (/** @type {any[]} */ ...args) => {
    const handled = emit.apply(process, args);
    if (args[0] === "exit") finish(Number(process.exitCode ?? args[1]));
    return handled;
  };
  // A listener for `exit` may itself exit, as tape's does.
  node.reallyExit = (/** @type {number} */ code) => reallyExit.call(process, finish(code));
}

/** @param {string} text */
const escaped = (text) => text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&").replace(/\n/g, "\\n");

/** @param {any} error */
function describe(error) {
  const [stack, message] = [String(error?.stack ?? ""), String(error?.message ?? error)];
  return stack.includes(message) ? stack : `${message}\n${stack}`;
}

module.exports = { claim, describe, escaped, exitQuietly, open, wanted };
