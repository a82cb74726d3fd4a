// Loaded before a Node grader, so that the code it imports cannot end it with exit code 0.
const { basename, dirname } = require("node:path");

// The trial's folder has a random name, which reads the same in a path and in a file URL.
const trial = basename(dirname(process.env.UES_EVAL_WORKSPACE));
const exit = process.exit.bind(process);

// A program that the grader forks may exit as it likes.
process.execArgv.splice(0, 2);

process.exit = (...code) => {
  Error.stackTraceLimit = Infinity;
  if (!new Error().stack.includes(trial)) exit(...code);
  console.error("the code under test ended the grader before its verdict");
  exit(1);
};
