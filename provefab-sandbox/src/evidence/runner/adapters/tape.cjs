// Reports each of tape's tests once tape is loaded. Its TAP alone names no file, and ends at the
// first exception.
"use strict";

const { inspect } = require("node:util");
const { claim, describe, exitQuietly, open, wanted } = require("./report.cjs");

/** @param {any} Test */
function attach(Test) {
  claim("tape");
  const emit = open();
  const names = wanted()?.map((test) => test.name[0]);
  /** @type {string[]} */
  const running = [];
  const { run } = Test.prototype;

  const listen = Test.prototype.on;
  Test.prototype.on = function (/** @type {any[]} */ ...args) {
    // The first listener is added while the file that declares the test is on the stack.
    this.provefabFile ??= callerFile();
    return listen.apply(this, args);
  };
  Test.prototype.run = function () {
    running.push(this.name);
    const test = { file: this.provefabFile, name: [...running] };
    if (names && !names.includes(running[0])) this._skip = true;
    listen.call(this, "result", (/** @type {any} */ result) => {
      if (typeof result === "string" || result.ok || result.skip || result.todo) return;
      const values = `expected ${inspect(result.expected)}, got ${inspect(result.actual)}`;
      emit("failed", { ...test, text: `${result.name}: ${values}\n${describe(result.error)}` });
    });
    this.prependOnceListener("end", () => {
      running.pop();
      emit(this._skip || this._todo ? "skipped" : "passed", test);
    });
    emit("listed", test);
    try {
      run.call(this);
    } catch (error) {
      this.error(error);
      if (!this.ended) this.end();
    }
  };
  let crash = "";
  process.on("uncaughtExceptionMonitor", (error) => (crash = describe(error)));
  let drained = false;
  process.once("beforeExit", () => (drained = true));
  exitQuietly(() => emit("end", { text: crash || (drained ? "" : "the process exited early") }));
}

function callerFile() {
  const limit = Error.stackTraceLimit;
  Error.stackTraceLimit = 30;
  const frames = new Error().stack?.matchAll(/[( ](?:file:\/\/)?(\/.*?):\d+:\d+\)?$/gm) ?? [];
  Error.stackTraceLimit = limit;
  const files = [...frames].map(([, file]) => file);
  return files.find((file) => !file.includes("/node_modules/") && file !== __filename) ?? "";
}

const load = require.extensions[".js"];
require.extensions[".js"] = (module, file) => {
  load(module, file);
  if (process.env.PROVEFAB_RUN && file.endsWith("/tape/lib/test.js")) attach(module.exports);
};
