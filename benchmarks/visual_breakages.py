"""Count missed breakages and false alarms on two Vite apps, beside Playwright's toHaveScreenshot.

Usage: python benchmarks/visual_breakages.py FOLDER [--tool ues|peer] [--only REGEX] [--repeat N]
Needs the `browser` extra, npm and Chromium on PATH. FOLDER keeps the packages, the builds and each
tool's verdicts between runs. Both tools get the same builds, steps and screenshot points. UES uses
the spec that it drafts, with no assertion added. `--repeat` adds N runs of each unchanged app.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import yaml
from tabulate import tabulate

APPS = Path(__file__).with_name("apps")
CHANGES = {
    app: yaml.safe_load((APPS / app / "changes.yaml").read_text("utf-8"))
    for app in ("shop", "desk")
}
TARGET_KEYS = ("click", "into", "within")


class Backend(SimpleHTTPRequestHandler):
    """Serves a build, and answers /api/NAME as the app's api/NAME.json says."""

    def do_GET(self):
        address = urlsplit(self.path)
        file = Path(self.directory).parent / f"{address.path.lstrip('/')}.json"
        if not (address.path.startswith("/api/") and file.exists()):
            return super().do_GET()
        route = json.loads(file.read_text("utf-8"))
        time.sleep(route["delay"])
        if not address.query.endswith("=0"):
            time.sleep(route.get("holdAfterFirst", 0))
        body, is_stream = json.dumps(route["body"]), route.get("stream")
        with suppress(OSError):
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream" if is_stream else "text/json")
            self.end_headers()
            self.wfile.write((f"data: {body}\n\n" if is_stream else body).encode())
            while is_stream:
                time.sleep(1)
                self.wfile.write(b": still here\n\n")
        return None

    do_POST = do_GET  # noqa: N815

    def log_message(self, *_):
        pass


def build(folder, app, name):
    """The app with one change made, built by Vite."""
    copy = folder / "builds" / app / name
    if not (copy / "dist").exists():
        shutil.copytree(APPS / app, copy, dirs_exist_ok=True)
        for file, old, new in (CHANGES[app]["breakages"] | CHANGES[app]["harmless"])[name]:
            source = (copy / file).read_text("utf-8")
            assert old in source, (app, name, old)
            (copy / file).write_text(source.replace(old, new), "utf-8")
        vite = folder / "node_modules" / ".bin" / "vite"
        subprocess.run([vite, "build", "--logLevel", "error"], cwd=copy, check=True)
    return copy / "dist"


def serve(stack, dist):
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Backend, directory=dist))
    server.socket.listen(64)
    threading.Thread(target=server.serve_forever, args=[5], daemon=True).start()
    stack.callback(server.socket.close)
    return f"http://127.0.0.1:{server.server_port}/"


def run_peer(folder, sound, runs, jobs):
    shutil.copy(APPS / "peer.spec.js", folder)

    def playwright(chosen, *options):
        listed = [run | {"steps": CHANGES[run["app"]]["steps"]} for run in chosen]
        (folder / "runs.json").write_text(json.dumps(listed))
        env = os.environ | {"RUNS": "runs.json", "CHROMIUM": shutil.which("chromium")}
        command = ["npx", "playwright", "test", "peer.spec.js", "--reporter=json"]
        command += [f"--workers={jobs}", "--fully-parallel"]
        done = subprocess.run([*command, *options], cwd=folder, env=env, capture_output=True)
        [suite] = json.loads(done.stdout)["suites"]
        return {test["title"]: test["ok"] for test in suite["specs"]}

    assert all(playwright(sound, "--update-snapshots=all").values())
    yield from playwright(runs).items()


def run_ues(folder, sound, runs, jobs):
    from ues import Project, UesError
    from ues.browser.launch import chromium
    from ues.browser.settings import BrowserSettings
    from ues.browser.visual import Visual
    from ues.visual.baselines import Baselines

    def ues(*arguments):
        command = [sys.executable, "-m", "ues", "visual", *arguments]
        subprocess.run(command, cwd=folder, check=True, stdout=sys.stderr)

    (folder / "ues.toml").touch()
    for run in sound:
        file = folder / f"{run['app']}.json"
        file.unlink(missing_ok=True)
        ues("spec", file, "--from", run["url"], "--width=1280", "--height=720", "--text")
        file.write_text(json.dumps(with_steps(json.loads(file.read_text()), run["app"]), indent=1))
        ues("verify", file, run["url"], "--ues-update", "--text")

    def check(browser, run):
        baselines = Baselines(Project(folder), Path("benchmark"))
        visual, started = Visual(baselines, lambda: browser, BrowserSettings()), time.monotonic()
        try:
            findings = visual.check(folder / f"{run['app']}.json", run["url"]).findings
            reasons = [finding.key for finding in findings]
        except UesError as error:
            reasons = [str(error)]
        name, seconds = f"{run['app']}/{run['name']}", f"{time.monotonic() - started:.0f} s"
        print(name, seconds, *reasons[:4], file=sys.stderr, flush=True)
        return name, not reasons

    def work(queue):
        with chromium(BrowserSettings()) as browser:
            return [check(browser, run) for run in queue]

    with ThreadPoolExecutor(jobs) as pool:
        return [verdict for done in pool.map(work, [iter(runs)] * jobs) for verdict in done]


def with_steps(spec, app):
    """Each step's selector becomes an optional element, which asserts nothing."""
    steps = CHANGES[app]["steps"]
    selectors = [step[key] for step in steps for key in TARGET_KEYS if key in step]
    targets = [{"id": one, "selector": one, "required": False} for one in dict.fromkeys(selectors)]
    return spec | {"elements": spec["elements"] + targets, "steps": steps}


def report(verdicts):
    rows = []
    for tool, passed in verdicts.items():
        rows.append([tool])
        for kind, wrong in (("breakages", True), ("harmless", False)):
            names = [f"{app}/{name}" for app in CHANGES for name in CHANGES[app][kind]]
            errors = [name for name in names if passed.get(name) is wrong]
            rows[-1].append(f"{len(errors)} of {sum(name in passed for name in names)}")
            print(f"{tool}, wrong on {kind}: {', '.join(errors) or 'none'}")
        repeats = [ok for name, ok in passed.items() if "/again-" in name]
        rows[-1].append(f"{repeats.count(False)} of {len(repeats)}")
    print(tabulate(rows, ["Tool", "Missed breakages", "False alarms", "Flakes"], tablefmt="github"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=lambda text: Path(text).resolve())
    parser.add_argument("--tool", choices=["ues", "peer"])
    parser.add_argument("--only", default="", help="Only the changes whose name matches this.")
    parser.add_argument("--repeat", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=1, help="How many browsers work at once.")
    options = parser.parse_args()
    folder = options.folder
    if not (folder / "node_modules").exists():
        folder.mkdir(exist_ok=True)
        shutil.copy(APPS / "package.json", folder)
        subprocess.run(["npm", "install"], cwd=folder, check=True, stdout=sys.stderr)
    with ExitStack() as stack:

        def run_of(app, name):
            return {"app": app, "name": name, "url": serve(stack, build(folder, app, name))}

        sound = [run_of(app, "nothing") for app in CHANGES]
        runs = [
            run_of(app, name)
            for kind in ("harmless", "breakages")
            for app, changes in CHANGES.items()
            for name in changes[kind]
            if re.search(options.only, f"{app}/{name}")
        ]
        runs += [run | {"name": f"again-{turn}"} for turn in range(options.repeat) for run in sound]
        for tool in [options.tool] if options.tool else ["ues", "peer"]:
            passed = {"ues": run_ues, "peer": run_peer}[tool](folder, sound, runs, options.jobs)
            (folder / f"{tool}.verdicts").write_text(json.dumps(dict(passed)))
    report({file.stem: json.loads(file.read_text()) for file in folder.glob("*.verdicts")})


if __name__ == "__main__":
    main()
