"""Time `ues receipt` on generated OpenCode streams, beside jq summing the same tokens.

python benchmarks/receipt_speed.py [MEGABYTES ...]
"""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path

from tabulate import tabulate

JQ_SUM = (
    'reduce (inputs | select(.type == "step_finish") | .part.tokens) as $t (0;'
    " . + $t.input + $t.cache.read + $t.cache.write + $t.output + $t.reasoning)"
)
# A small parent, since a child's peak memory starts at its parent's.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss, file=sys.stderr)
"""


def write_stream(file: Path, megabytes: float, *, short: bool = False) -> int:
    """Steps with tool outputs of 0 to 7 kB, or else with only ids. Gives their total of tokens."""
    tokens = {"input": 600, "output": 30, "reasoning": 20, "cache": {"read": 400, "write": 0}}
    steps = 0
    with file.open("w") as stream:
        while stream.tell() < megabytes * 1e6:
            steps += 1
            output = 'def f():\n    return "a line"\n' * (1 if short else steps * 37 % 240)
            run = {"timestamp": steps, "sessionID": f"ses_{0:026}"} if short else {}
            ids = {"messageID": f"msg_{steps:026}", "snapshot": "0" * 40, **run} if short else {}
            state = {"status": "completed", "input": {"command": "cat a.py"}, "output": output}
            for kind, part in (
                ("step_start", {}),
                ("tool_use", {"tool": "bash", "callID": f"call_{steps}", "state": state}),
                ("step_finish", {"reason": "stop", "tokens": tokens, "cost": 0}),
            ):
                event = {"type": kind, **run, "part": {"id": f"{kind}_{steps}", **ids, **part}}
                print(json.dumps(event), file=stream)
    return steps * 1050


def measure(command: list[object], total: int) -> tuple[float, float]:
    words = [sys.executable, "-S", "-c", MEASURE, *map(str, command)]
    done = subprocess.run(words, capture_output=True, text=True, check=True)
    answer = json.loads(done.stdout)
    assert total == (answer["usage"]["totalTokens"] if isinstance(answer, dict) else answer)
    seconds, kilobytes = map(float, done.stderr.split())
    return seconds, kilobytes / 1024


def main() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "stream.jsonl")
        ues = Path(sys.executable).with_name("ues")
        commands = {"ues receipt": [ues, "receipt", file, "--agent", "opencode"]}
        if shutil.which("jq"):
            commands["jq (the sum only)"] = ["jq", "-n", JQ_SUM, file]
        for short, megabytes in product((False, True), map(float, sys.argv[1:] or (0.01, 100))):
            total = write_stream(file, megabytes, short=short)
            rounds = [
                [measure(command, total) for command in commands.values()]
                for _ in range(1 if megabytes > 200 else 3)
            ]
            for name, samples in zip(commands, zip(*rounds, strict=True), strict=True):
                seconds, memory = map(statistics.median, zip(*samples, strict=True))
                stream = f"{megabytes:g} MB" + ", short events" * short
                rows.append((stream, name, f"{seconds:.3f}", round(memory)))
    print(tabulate(rows, ("Stream", "Tool", "CPU seconds", "Peak MB"), tablefmt="github"))


if __name__ == "__main__":
    main()
