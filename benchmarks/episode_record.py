"""Run the tool calls of context episodes for real, and write what they print as recordings.

    python benchmarks/episode_record.py [CASE_FILE...]

It runs the commands in the case files, so give it only files that you trust. The bundled episodes
need rg, node, Playwright and Chromium.
"""

import os
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from ues.bundled import SUITES
from ues.documents import Document
from ues.evals.episodes.script import EpisodeFile, RecordedAttempt, Recording
from ues.files import write_atomically

ENVIRONMENT = os.environ | {
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    "PYTHONDONTWRITEBYTECODE": "1",
    "COLUMNS": "80",
    "CI": "",
}


def execute(arguments, root):
    """The exit code and the output, with this machine's paths replaced."""
    process = subprocess.run(
        arguments,
        cwd=root,
        env=ENVIRONMENT,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        check=False,
    )
    output = process.stdout
    for path, name in [
        (root, "/repo"),
        (sys.prefix, "/venv"),
        (sysconfig.get_path("stdlib"), "/python"),
    ]:
        output = output.replace(str(path), name)
    return process.returncode, output


def shell(command, root):
    code, output = execute(["bash", "-c", command], root)
    return code, f"{output}[exit code {code}]\n" if code else output


def call_tool(step, root):
    if change := step.edit or step.write:
        change.apply(root)
        return f"{'Edited' if step.edit else 'Wrote'} {change.path}."
    if step.read:
        lines = (root / step.read.path).read_text("utf-8").splitlines(keepends=True)
        return "".join(lines[(step.read.offset or 1) - 1 :][: step.read.limit])
    if step.bash:
        return shell(step.bash.command, root)[1]
    search = step.grep or step.glob
    options = ["--line-number", "--regexp"] if step.grep else ["--files", "--glob"]
    where = [search.path] if search.path else []
    command = ["rg", "--sort=path", "--glob=!.*", *options, search.pattern, *where]
    return execute(command, root)[1] or "No matches."


def record(episode, case_file):
    attempts = []
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder).resolve() / "repo"
        episode.check_out(case_file, root)
        for attempt in episode.attempts:
            outputs = [call_tool(step, root) for step in attempt.steps]
            code, verdict = shell(attempt.check, root)
            if (code == 0) != (attempt is episode.attempts[-1]):
                sys.exit(f"{episode.id}: the last check, and no other, must pass\n{verdict}")
            attempts.append(RecordedAttempt(outputs=outputs, check=verdict))
    return Recording(calls=episode.calls_digest(), attempts=attempts)


def main():
    print("| Episode | Tool calls | Characters of output |\n| --- | ---: | ---: |")
    for file in map(Path, sys.argv[1:] or sorted((SUITES / "v11" / "episodes").glob("*.yaml"))):
        for episode in Document.load(file).validate(EpisodeFile).episodes:
            recording = record(episode, file)
            write_atomically(
                file.parent / episode.recording, recording.model_dump_json(indent=2) + "\n"
            )
            outputs = [output for attempt in recording.attempts for output in attempt.outputs]
            print(f"| {episode.id} | {len(outputs)} | {sum(map(len, outputs)):,} |")


if __name__ == "__main__":
    main()
