"""Workloads for the runtime: routing, the store, search, pages, receipts and plans."""

import json

import receipt_speed
import workflow_speed
from PIL import Image, ImageDraw
from timing import material
from timing.interfaces import Command, Mcp, Peer, Python, pytest_run
from timing.material import write_json
from timing.registry import workload

from ues import EvidenceStore
from ues.files import write_atomically

TASK = "Parsing a header with a folded line drops the last field"
ROW = 48


@workload("route, skills", 10, 5_000)
def route(folder, size, chance):
    prompt = material.write_skills(folder, size, chance)["job-0"][1]
    call = f"Router(Catalog.load('skills')).route({prompt!r}).skills"
    return [
        Command(f"ues route '{prompt}'", "job-"),
        Python("from ues import Catalog, Router", call, "job-"),
    ]


@workload("task policy, sentences", 1, 2_000)
def policy(folder, size, chance):
    text = ". ".join(chance.choices(material.sentences(), k=size))
    setup = "from ues.routing.task_policy import task_policy"
    return [
        Command(f"ues task-policy '{text}'", '"risk"'),
        Python(setup, f"task_policy({text!r}).context_budget", "000"),
        Mcp("task_policy", {"text": text}, '"risk"'),
    ]


@workload("contracts", 5, 2_000)
def contracts(folder, size, chance):
    check = "def adds(scenario):\n    scenario.equal(1 + 1, 2, 'the sum')\n"
    write_atomically(folder / "checks.py", check)
    tasks = [{"id": f"c{n}", "objective": "Adds.", "check": "checks.py::adds"} for n in range(size)]
    write_json(folder / "contracts.json", {"tasks": tasks})
    return [pytest_run("--ues-suite=contracts.json --ues-summary=run.json", f"{size} passed")]


@workload("store, kilobytes in a record", 1, 100_000)
def store(folder, size, chance):
    lines = chance.choices(material.sentences(), k=size * 20)
    write_atomically(folder / "log.txt", "\n".join(lines)[: size * 1000] + "\nthe end\n")
    ref = EvidenceStore(folder).put((folder / "log.txt").read_bytes()).ref
    setup = "import tempfile\nfrom ues import EvidenceStore\ndata = open('log.txt', 'rb').read()\n"
    setup += "store = EvidenceStore(tempfile.mkdtemp(dir='.'))"
    empty = "rm -rf new && git init -q new"
    return [
        Command("ues store put log.txt new", ref, before=empty, name="CLI: put"),
        Command(f"ues store get {ref}", ref, name="CLI: get"),
        Python(setup, "store.read(store.put(data).ref) == data", "True", name="Python: both"),
        Mcp("evidence_get", {"ref": ref, "find": "the end"}, "the end", name="MCP: find"),
        Peer("git -C new hash-object -w ../log.txt", "\n", before=empty, name="peer: git, put"),
    ]


@workload("store, records", 10, 20_000)
def records(folder, size, chance):
    kept = EvidenceStore(folder)
    for number in range(size):
        kept.put(f"{number}: {chance.choice(material.sentences())}")
    return [
        Command("ues store status", str(size), name="CLI: status"),
        Command(f"ues store gc --max-entries {size}", '"removed', name="CLI: gc"),
    ]


@workload("context, files", 20, 3_000)
def context(folder, size, chance):
    material.write_repository(folder, size, chance)
    line = f"ues context '{TASK}'"
    return [
        Command(line, '"startLine"', before="rm -rf .ues-cache", name="CLI: first"),
        Command(line, '"startLine"'),
        Python("from ues import ContextEngine", f"ContextEngine('.').pack({TASK!r})", "src/"),
        Mcp("semantic_search", {"query": TASK}, "src/"),
        Mcp("references", {"symbol": "COPY_7"}, "src/", name="MCP: references"),
        Peer("rg -wn COPY_7 .", "src/", name="peer: ripgrep, references"),
    ]


@workload("compare, rows of 1,280 pixels", 200, 12_000)
def compare(folder, size, chance):
    image = Image.new("RGB", (1280, size), "white")
    pen = ImageDraw.Draw(image)
    for top in range(0, size, 24):
        pen.text((16, top), ". ".join(chance.sample(material.sentences(), 3)), "#222")
    image.save(folder / "a.png")
    pen.rectangle((300, size // 2, 399, size // 2 + 39), "crimson")
    image.save(folder / "b.png")
    case = {"id": "changed", "expected": "a.png", "actual": "b.png", "catches": ["pixels.changed"]}
    write_json(folder / "cases.json", {"visual": [case]})
    call = "compare_images('a.png', 'b.png').different_pixels"
    return [
        Command("ues visual compare a.png b.png", "4000"),
        pytest_run("--ues-suite=cases.json", "1 passed"),
        Python("from ues import compare_images", call, "4000"),
        Mcp("visual_compare", {"expectedFile": "a.png", "actualFile": "b.png"}, "4000"),
        Peer("odiff a.png b.png", "4000", name="peer: odiff"),
    ]


def write_spec(folder, size):
    boxes = [
        {"id": f"b{n}", "x": 0, "y": n * ROW, "width": 120, "height": ROW} for n in range(size)
    ]
    write_json(folder / "spec.json", {"elements": boxes, "pixels": False})
    write_json(folder / "boxes.json", boxes)


@workload("geometry and layout, elements", 10, 5_000)
def geometry(folder, size, chance):
    write_spec(folder, size)
    case = {"id": "rows", "spec": "spec.json", "capture": "boxes.json"}
    write_json(folder / "cases.json", {"visual": [case]})
    layout = {"boxesFile": "boxes.json", "width": 390, "height": 844}
    return [
        Command("ues visual geometry spec.json boxes.json", '"verdict": "PASS"'),
        pytest_run("--ues-suite=cases.json", "1 passed"),
        Mcp("visual_geometry", {"specFile": "spec.json", "actualFile": "boxes.json"}, "PASS"),
        Command("ues ui layout boxes.json --width 390 --height 844", "PASS", name="CLI: layout"),
        Mcp("ui_layout", layout, "PASS", name="MCP: layout"),
    ]


@workload("design tokens, rules", 20, 20_000)
def tokens(folder, size, chance):
    rule = ".r{} {{ color: #{:06x}; margin: {}px; border-radius: 4px }}\n".format
    rules = (rule(n, chance.randrange(1 << 24), chance.randrange(64)) for n in range(size))
    write_atomically(folder / "site.css", "".join(rules))
    return [
        Command("ues ui tokens site.css", "4px"),
        Mcp("ui_tokens", {"cssFile": "site.css"}, "4px"),
    ]


@workload("verify in Chromium, elements", 10, 2_000)
def browser(folder, size, chance):
    write_spec(folder, size)
    style = f"body {{ margin: 0 }} button {{ display: block; width: 120px; height: {ROW}px }}"
    buttons = "".join(f'<button id="b{n}">Item {n}</button>' for n in range(size))
    write_atomically(folder / "page.html", f"<!doctype html><style>{style}</style>{buttons}")
    case = {"id": "rows", "page": "page.html", "spec": "spec.json"}
    write_json(folder / "cases.json", {"pages": [case]})
    return [
        Command("ues visual verify spec.json page.html", '"verdict": "PASS"'),
        Command("pytest -q --ues-suite=cases.json", "1 passed", name="pytest"),
        Command("ues browser inspect page.html", "Item 0", name="CLI: inspect"),
        Mcp("browser_inspect", {"url": "page.html"}, "Item 0", name="MCP: inspect"),
    ]


@workload("steps in Chromium", 2, 100)
def steps(folder, size, chance):
    count = "<button id=add onclick='total.value++'>Add</button><output id=total>0</output>"
    load = "<script>fetch('/api/shop').then(reply => reply.json())</script>"
    write_atomically(folder / "page.html", f"<!doctype html>{count}{load}")
    spec = {
        "clock": "2030-01-31T09:00:00Z",
        "mocks": [{"url": "/api/shop", "json": {}}],
        "elements": [{"id": "add"}, {"id": "total"}],
        "steps": [
            {"click": "add", "elements": [{"id": "total", "text": str(n + 1)}]} for n in range(size)
        ],
        "pixels": False,
    }
    write_json(folder / "spec.json", spec)
    case = {"id": "steps", "page": "page.html", "spec": "spec.json"}
    write_json(folder / "cases.json", {"pages": [case]})
    return [
        Command("ues visual verify spec.json page.html", '"verdict": "PASS"'),
        Command("pytest -q --ues-suite=cases.json", "1 passed", name="pytest"),
    ]


@workload("receipt, kilobytes of stream", 10, 300_000)
def receipt(folder, size, chance):
    total = str(receipt_speed.write_stream(folder / "run.jsonl", size / 1000))
    return [
        Command("ues receipt run.jsonl --agent opencode", total),
        Peer(f"jq -n '{receipt_speed.JQ_SUM}' run.jsonl", total, name="peer: jq, the sum only"),
    ]


def write_plan(folder, size, files_of, needs):
    tasks = [
        {
            "id": f"t{n}",
            "title": "Add a line",
            "summary": "At the end",
            "files": files_of(n),
            "dependsOn": [f"t{each}" for each in needs(n)],
            "acceptance": ["The file has a new line"],
            "verification": [f"test -s {files_of(n)[0]}"],
        }
        for n in range(size)
    ]
    write_json(folder / "PLAN.json", {"goal": "speed", "tasks": tasks})


@workload("plan, tasks", 10, 20_000)
def plan(folder, size, chance):
    write_plan(
        folder,
        size,
        lambda _: [f"pkg{chance.randrange(40)}/{chance.randrange(30)}.py" for _ in range(3)],
        lambda n: chance.sample(range(n), min(n, 3)),
    )
    return [
        Command("ues workflow-plan PLAN.json", '"waves"'),
        Command("ues task-graph PLAN.json", '"valid": true', name="CLI: graph"),
        Mcp("workflow_plan", {"planFile": "PLAN.json"}, "ave"),
    ]


@workload("run a plan with a stand-in, tasks", 2, 100)
def run(folder, size, chance):
    write_plan(folder, size, lambda n: [f"f{n}.txt"], lambda _: [])
    arguments = json.dumps(["-c", workflow_speed.AGENT])
    write_atomically(folder / "ues.toml", f'[agents.sh]\nexecutable = "sh"\nargs = {arguments}\n')
    anew = "rm -rf .git .ues-work .ues-cache f*.txt && git init -q"
    return [
        Command("ues run PLAN.json --agent sh", '"completed"', before=anew),
        Command("ues work status speed", '"completed"', name="CLI: status"),
        Command("ues context-pack speed t0", "f0.txt", name="CLI: pack"),
        Mcp("work_status", {"slug": "speed"}, '"completed"', name="MCP: status"),
    ]
