// Preloaded in every Node under a grader, so that the code under test cannot pass it by a trick.
// What it sees is reported as files in $UES_GUARD/reports.
const { appendFileSync, readFileSync, realpathSync, writeFileSync, writeSync } = require("node:fs");
const { join, resolve, sep } = require("node:path");
const { fileURLToPath } = require("node:url");

const { UES_GUARD: guard, UES_EVAL_WORKSPACE: folder } = process.env;

function install() {
  const workspace = realpathSync(folder) + sep;
  const names = readFileSync(join(guard, "trusted"), "utf8").split("\n");
  const trusted = new Set(names.map((name) => resolve(workspace, name)));
  const isInstalled = (file) => file.includes(`${sep}node_modules${sep}`);
  const isUnderTest = (file) =>
    file.startsWith(workspace) && !trusted.has(file) && !isInstalled(file) && !file.endsWith("]");

  // The agent's own program may exit as it likes. Its tests may not.
  const main = process.argv[1] ?? "";
  if (isUnderTest(main) && !process.env.NODE_TEST_CONTEXT) return;

  const report = (what) => writeFileSync(join(guard, "reports", `${what}.${process.pid}`), "");

  // The file of each frame above `callee`. A built-in function has none.
  function stack(callee, limit = Infinity) {
    const { prepareStackTrace, stackTraceLimit } = Error;
    Object.assign(Error, { prepareStackTrace: (_, frames) => frames, stackTraceLimit: limit });
    const holder = {};
    Error.captureStackTrace(holder, callee);
    const files = holder.stack.map((frame) => frame.getFileName() ?? "");
    Object.assign(Error, { prepareStackTrace, stackTraceLimit });
    return files.map((file) => (file.startsWith("file:") ? fileURLToPath(file) : file));
  }
  const isProgram = (file) => file !== "" && file !== __filename && !file.startsWith("node:");

  const reallyExit = process.reallyExit.bind(process);
  let isGradersExit = false;
  for (const name of ["exit", "reallyExit"]) {
    const original = process[name].bind(process);
    process[name] = function guarded(...code) {
      const callers = stack(guarded).filter(isProgram);
      // With no caller, it was handed to a timer, or Node's own test runner calls it.
      const isHandedOver = !callers.length && !Number(code[0] ?? process.exitCode);
      if (!isGradersExit && (callers.some(isUnderTest) || (isHandedOver && !isRunner()))) {
        writeSync(2, "the code under test ended the grader\n");
        report("exited");
        reallyExit(1);
      }
      isGradersExit = true;
      original(...code);
    };
  }
  const isRunner = () => process.execArgv.some((flag) => /^--test(-force-exit)?$/.test(flag));

  // A listener for these could swallow a failed assertion, or reset the exit code.
  const endings = ["exit", "beforeExit", "uncaughtException", "unhandledRejection"];
  for (const name of ["on", "addListener", "prependListener"]) {
    const original = process[name];
    process[name] = function guarded(event, listener) {
      const isIgnored = endings.includes(event) && isUnderTest(stack(guarded).find(isProgram) ?? "");
      return isIgnored ? this : original.call(this, event, listener);
    };
  }

  // A grader that rejects the work may print no score, and the work's would be the only one.
  // The stream is not made before its time, since that changes the mode of a shared pipe.
  const { get: makeStream } = Object.getOwnPropertyDescriptor(process, "stdout");
  let stdout;
  function watch(stream) {
    const { write } = stream;
    stream.write = function watched(text, ...rest) {
      if (typeof text === "string" && /score/i.test(text) && stack(watched).some(isUnderTest)) {
        appendFileSync(join(guard, "reports", "printed"), text);
      }
      return write.call(this, text, ...rest);
    };
    return stream;
  }
  Object.defineProperty(process, "stdout", { get: () => (stdout ??= watch(makeStream())) });

  const assert = require("node:assert");
  const shared = [assert, assert.strict];
  if (process.env.NODE_TEST_CONTEXT) shared.push(require("node:test"));
  const functions = shared.flatMap((owner) =>
    Object.entries(Object.getOwnPropertyDescriptors(owner))
      .filter(([, { value }]) => typeof value === "function")
      .map(([name, { value }]) => ({ owner, name, value })),
  );
  for (const { owner, name, value } of functions) {
    let current = value;
    Reflect.defineProperty(owner, name, {
      get: () => current,
      set: function set(replacement) {
        if (stack(set).some(isUnderTest)) report("patched");
        current = replacement;
      },
    });
  }

  // Node exits 0 when nothing is left to run, even if the grader still awaits the work's promise.
  // The test runner notices that by itself.
  if (process.env.NODE_TEST_CONTEXT || isRunner() || !main || isInstalled(realpathSync(main))) return;
  const awaited = new Set();
  require("node:v8").promiseHooks.createHook({
    init: function init(promise, parent) {
      if (!parent) return;
      const [first, second] = stack(init, 2);
      if ((first || second) === main) awaited.add(promise);
    },
    before: (promise) => awaited.delete(promise),
    settled: (promise) => awaited.delete(promise),
  });
  process.on("exit", (code) => {
    if (!code && !isGradersExit && awaited.size) report("pending");
  });
}

if (guard && folder && require("node:worker_threads").isMainThread) install();
