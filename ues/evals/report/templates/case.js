// One case: its row in the list, and what it shows when it is open.

const ROW_CHARS = 200;
const SPEAKERS = { message: "Agent", prompt: "User", hint: "Harness", result: "Result" };
const DIFF_LINES = [[/^(\+\+\+ |--- |diff )/, "file"], [/^@@/, "hunk"], [/^\+/, "added"], [/^-/, "removed"]];

function part(title, ...children) {
  return html("details", { class: "part", open: "" },
    html("summary", {}, html("h3", {}, title)), html("div", {}, children));
}

function definitions(pairs) {
  const known = pairs.filter(([, text]) => text);
  return html("dl", {}, known.map(([name, text]) => [html("dt", {}, name), html("dd", {}, text)]));
}

function step({ kind, name, text, result, ok, count }) {
  if (kind === "gap") return html("li", { class: "gap" }, note(`Steps left out: ${number(count)}`));
  if (kind === "skill") return html("li", { class: kind }, html("b", {}, "Skill loaded: "), name);
  if (kind !== "call") {
    return html("li", { class: kind }, html("b", {}, SPEAKERS[kind]), html("p", { class: "text" }, text));
  }
  return html("li", { class: kind },
    html("b", {}, name), !ok && tag(ok === null ? "no result" : "failed", "bad"),
    block(text, "input"),
    result !== undefined && (block(result, "output") || note("No output.")));
}

function diff(text) {
  const line = (content) =>
    html("span", { class: DIFF_LINES.find(([start]) => start.test(content))?.[1] ?? "" }, `${content}\n`);
  return text ? block(text.trimEnd().split("\n").map(line), "diff") : note("No file changed.");
}

function grade({ grader, passed, score, weight, required, turn, reason, details }) {
  const facts = [turn && `turn ${turn}`, score !== null && `score ${number(score)}`,
    weight !== 1 && `weight ${number(weight)}`, required && "required"];
  const status = passed ? "passed" : "failed";
  return html("li", {}, tag(status, status), html("b", {}, grader),
    html("small", {}, facts.filter(Boolean).join(", ")),
    reason && html("p", { class: "text" }, reason), block(details));
}

function skillFacts({ include = [], exclude = [], fired = [], firedOutside = [] }) {
  const outside = firedOutside.map((name) => `${name} (outside the catalog)`);
  return [
    ["wanted", include.join(", ") || "no skill"],
    ["not wanted", exclude.map((name) => (name === "*" ? "any other" : name)).join(", ")],
    ["fired", [...fired, ...outside].join(", ") || "nothing"],
  ];
}

function trialParts({ trial, noTrial, calls = [], message }) {
  const steps = trial?.steps ?? calls.map(([name, text, ok]) => ({ kind: "call", name, text, ok }));
  return [
    part(trial ? "Transcript" : "Tool calls",
      noTrial && note(`The transcript is not available: ${noTrial}.`),
      trial?.isCut && note("Long parts of this trial are shortened. `ues show --full` prints them whole."),
      trial && !steps.length && note("The agent reported no steps."),
      html("ol", { class: "steps" }, steps.map(step))),
    typeof trial?.diff === "string" && part("Diff", diff(trial.diff)),
    (trial?.grades.length || message) &&
      part("Grading", html("ul", { class: "grades" }, trial?.grades.map(grade)), block(message, "message")),
  ];
}

function body(item) {
  const { message, skills, findings = [], shots = [], facts = {}, metrics = {} } = item;
  const prompt = item.trial?.prompt ?? item.prompt;
  const figures = Object.entries(metrics).map(([name, value]) =>
    [name, value === null ? "not measured" : number(value)]);
  const others = Object.entries(facts).filter(([name]) => !(item.trial && name === "answer"));
  const link = html("a", { class: "link", href: `#${new URLSearchParams({ case: item.id })}` }, "Link to this case");
  return html("div", { class: "body" },
    prompt && part("Prompt", html("p", { class: "text prompt" }, prompt)),
    skills && definitions(skillFacts(skills)),
    findings.length && part("What failed", html("ul", { class: "findings" }, findings.map(finding))),
    item.trial || item.noTrial || item.calls ? trialParts(item) : block(message, "message"),
    shots.map(screenshot),
    others.length + figures.length &&
      part("Details", html("div", { class: "facts" }, definitions(others), definitions(figures))),
    link);
}

function shortened(text) {
  const letters = [...text.trim().slice(0, 2 * ROW_CHARS + 1)];
  return letters.slice(0, ROW_CHARS).join("") + (letters.length > ROW_CHARS ? "…" : "");
}

function row(item) {
  const { score } = item.metrics ?? {};
  const isOtherArm = item.arm !== "ues" && item.standing !== "error";
  const problem = item.findings ? `${item.findings[0].key}: ${item.findings[0].problem}` : item.message;
  const fired = item.skills && `fired: ${skillFacts(item.skills)[2][1]}`;
  const outcome = [problem && shortened(problem.trim().split("\n")[0]), fired].filter(Boolean).join(" · ");
  return html("details", { class: "case" }, html("summary", {},
    html("span", { class: "tags" },
      tag(standings[item.standing], isOtherArm ? "plain" : item.standing),
      arms[item.arm] && tag(arms[item.arm], "plain"),
      item.change && tag(item.change, item.change === "newly broken" ? "bad" : "passed"),
      (item.marks ?? []).map((mark) => tag(mark, mark === "carried" ? "plain" : "warn")),
      score > 0 && score < 1 && tag(`score ${number(score)}`, "plain"),
      html("span", { class: "id" }, item.id)),
    item.prompt && html("span", { class: "asked" }, shortened(item.prompt)),
    outcome && html("span", { class: "outcome" }, outcome)));
}

function textsIn(value) {
  if (typeof value === "string") return [value];
  return value && typeof value === "object" ? Object.values(value).flatMap(textsIn) : [];
}

function searchText({ id, prompt, message, marks, skills, facts, calls, findings = [], trial }) {
  const steps = trial?.steps.map(({ name, text, result }) => [name, text, result]);
  const problems = findings.map(({ key, problem }) => [key, problem]);
  const parts = [id, prompt, message, marks, skills, facts, calls, problems, steps, trial?.diff, trial?.grades];
  return textsIn(parts).join("\n").toLowerCase();
}
