"""A plugin with `claude plugin eval` cases, and the verdicts of that command and of ours."""

import json
import os
import shutil
import subprocess

from ues.agents.scripted.script import Player, Script, Step
from ues.agents.scripted.server import ScriptedModel
from ues.evals.live.saved_trial import SavedTrial

SKILL = r"""type: tool_used
tool: Skill
input_match: '"skill"\s*:\s*"(?:[\w-]+:)?minutes"'"""
FILE = "{source: file, path: out/todo.md}"
SCAFFOLDED = """
schema_version: "1.1"
name: scaffolded
context: {scaffold_script: make.sh}
execution: {prompt: Take the minutes, env: {EVAL_ROOM: blue}}
graders:
  - {name: old, type: file_exists, path: notes.txt, exists: false}
  - {name: kept, type: regex, pattern: Monday, target: {source: file, path: notes.txt}}
  - {name: new, type: file_exists, path: "**/todo.md", weight: 2}
"""
# For each case: its frontmatter, and its graders, each with an optional body.
CASES = {
    "patterns": (
        "",
        {
            "plain": "type: regex\npattern: one task\nflags: i",
            "case": "type: regex\npattern: one task",
            "body": ("type: regex", "(?<n>One) task\\b"),
            "anchored": "type: regex\npattern: ^Bye$",
            "lines": "type: regex\npattern: ^Bye$\nflags: m",
            "absent": "type: regex\npattern: sorry\nmatch: not_contains\nweight: 3",
            "count": "type: regex\npattern: e\nmatch: count:2",
            "miscount": "type: regex\npattern: e\nmatch: count:1",
            "file": f"type: regex\npattern: (?<=Ann.+)room\ntarget: {FILE}",
            "no-file": "type: regex\npattern: x\nmatch: not_contains\n"
            "target: {source: file, path: none.md}",
            "names": "type: regex\npattern: ^out/todo\\.md$\ntarget: files",
            "trace": """type: regex\npattern: '"name":"Bash"'\ntarget: trace""",
            "result": "type: regex\npattern: saw-42\ntarget: trace",
            "prompt": "type: regex\npattern: Take the minutes\ntarget: trace",
            "skill-text": "type: regex\npattern: List each owner\ntarget: trace\narm: with-only",
        },
    ),
    "tools": (
        "allowed_tools: [Skill, Write, Bash]",
        {
            "skill": SKILL,
            "named": "type: tool_used\ntool: Skill\ninput_match: office:minutes",
            "no-other": "type: tool_used\ntool: Skill\ninput_match: zz\nmin: 0\nmax: 0\narm: both",
            "shell": """type: tool_used\ntool: Bash\ninput_match: '"command":"echo'""",
            "write": """type: tool_used\ntool: Write\ninput_match: '"file_path":"[^"]*todo'""",
            "twice": "type: tool_used\ntool: Write\nmin: 2",
            "never": "type: tool_used\ntool: WebFetch\nmin: 0\nmax: 0",
            "no-min": "type: tool_used\ntool: WebFetch\nmax: 0",
            "order": "type: tool_order\nbefore: {tool: Bash, input_match: echo}\nafter: Write",
            "reversed": "type: tool_order\nbefore: Write\nafter: {tool: Bash, input_match: echo}",
            "uncalled": "type: tool_order\nbefore: Write\nafter: WebFetch",
            "deep": "type: file_exists\npath: '**/*.md'",
            "shallow": "type: file_exists\npath: '*.md'",
            "folder": "type: file_exists\npath: out",
            "none": "type: file_exists\npath: '**/*.txt'\nexists: false",
        },
    ),
    "judged": (
        "",
        {
            "good": ("type: llm", "It is MET."),
            "bad": ("type: llm\nfocus: trace", "It is UNMET."),
            "file": (f"type: llm\nfocus: {FILE}\nweight: 2", "It is MET."),
            "as-good": ("type: baseline\nbaseline_file: before.jsonl", "It is MET."),
            "worse": ("type: baseline\nbaseline_file: before.jsonl", "It is UNMET."),
        },
    ),
    "unfired": ("", {"skill": SKILL, "said": "type: regex\npattern: One task"}),
    "cut-short": ("max_turns: 1", {"skill": SKILL}),
    "scaffolded": None,
}
STEPS = [
    {"skill": "minutes"},
    {"run": "echo saw-$((6*7))"},
    {"write": "out/todo.md", "content": "Ann books the room\n"},
    {"say": "One task.\nBye"},
]


def write_plugin(lab, cases):
    lab.write(".claude-plugin/plugin.json", {"name": "office"})
    lab.skill("minutes", "List each owner.")
    for name, case in cases.items():
        if case is None:
            lab.write(f"evals/{name}/case.yaml", SCAFFOLDED)
            lab.write(f"evals/{name}/make.sh", 'cp "$(dirname "$0")/files/notes.txt" .')
            lab.write(f"evals/{name}/files/notes.txt", "Monday")
            continue
        lab.write(
            f"evals/{name}/prompt.md", f"---\nruns: 1\n{case[0]}\n---\nTake the minutes: {name}\n"
        )
        lab.write(f"evals/{name}/before.jsonl", '{"type":"user","message":{"content":"Hi"}}\n')
        for grader, text in case[1].items():
            front, body = (text, "") if isinstance(text, str) else text
            lab.write(f"evals/{name}/graders/{grader}.md", f"---\n{front}\n---\n{body}\n")


def scripted():
    """It loads the skill wherever one is offered, and as a judge does what the criteria say."""
    plain, skilled = (Player(Script.model_validate({"steps": s})) for s in (STEPS[1:], STEPS))

    def answer(request):
        if "It is MET" in request.text or "It is UNMET" in request.text:
            return "FAIL" if "UNMET" in request.text else "PASS"
        is_offered = "minutes of any kind" in request.text or "minutes/SKILL.md" in request.text
        step = (skilled if is_offered and "unfired" not in request.prompt else plain)(request)
        return Step(skill="office:minutes") if step.skill and "Skill" in request.tools else step

    return ScriptedModel(answer)


def real_verdicts(lab, claude, url, mode):
    """By case, arm and grader. The key without a grader has the run's verdict and score."""
    report = lab.shared / "real.json"
    words = [claude.executable, "plugin", "eval", lab.root, "--trust-plugin", "--no-publish"]
    words += ["--runs", "1", "--model", "scripted", "--scaffold", "--output-dir", lab.shared]
    words += ["--ablation", "none" if mode == "ues" else "with-without", "--json", report]
    env = {"ANTHROPIC_BASE_URL": url.removesuffix("/v1"), "ANTHROPIC_API_KEY": "dummy"}
    env |= {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "TMPDIR": "/tmp"}
    env["PATH"] = f"{os.environ['PATH']}:{lab.shared}"
    if socat := shutil.which("socat", path=os.defpath):  # for its own sandbox
        (lab.shared / "socat").symlink_to(socat)
    subprocess.run(
        [*words, "--allow-tools", "Write", "Bash"],
        env=os.environ | env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=False,
    )
    verdicts = {}
    for case in json.loads(report.read_text())["cases"]:
        for arm, [run] in case["arms"].items():
            assert not run["error"] or "maximum number of turns" in run["error"], run["error"]
            key = (case["name"], "ues" if arm == "with" else "baseline")
            verdicts[key] = (run["passed"], round(run["score"], 6))
            verdicts |= {(*key, each["name"]): each["passed"] for each in run["graders"]}
    return verdicts


def our_verdicts(lab, agent, mode):
    verdicts = {}
    model = "scripted" if agent == "builtin" else None
    for name, outcome in lab.judge(agent=agent, model=model, mode=mode, judge="j").items():
        key = (name.partition("[")[0], name.partition("[")[2].partition("-")[0])
        assert outcome.status != "error", outcome.message
        verdicts[key] = (outcome.status == "passed", round(outcome.metrics["score"], 6))
        for each in SavedTrial.load(lab.store, outcome.evidence["savedTrial"]).grades:
            [label] = each.grade.details
            verdicts[*key, label.removeprefix("grader ")] = each.grade.passed
    return verdicts
