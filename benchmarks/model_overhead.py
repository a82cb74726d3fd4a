"""The CPU time of calling a model, in each API and with a plain post through the openai library.

python benchmarks/model_overhead.py
"""

import json
import statistics
import subprocess
import sys
import time
from functools import partial

from tabulate import tabulate

from ues.agents.scripted.server import ScriptedModel

PLAIN = "plain post"
MODELS = (PLAIN, "m", "openai:gpt-6.2-sol", "anthropic:claude-sonnet-5", "google:gemini-3.8-flash")
PROCESSES, REQUESTS = 3, 15
SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}
TOOLS = [
    {"type": "function", "function": {"name": f"t{n}", "parameters": SCHEMA}} for n in range(8)
]


def conversation(calls: int) -> list[dict]:
    messages: list[dict] = [{"role": "user", "content": "Read the files."}]
    for number in map(str, range(calls)):
        call = {"id": number, "type": "function", "function": {"name": "t0", "arguments": "{}"}}
        messages.append({"role": "assistant", "content": "", "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": number, "content": "word " * 400})
    return messages


def sender(model: str, url: str):
    if model != PLAIN:
        from ues.models.endpoint import Endpoint, EndpointSettings

        endpoint = Endpoint(model, EndpointSettings(base_url=url), bound=True)
        return partial(endpoint.chat, tools=TOOLS)
    import openai

    post = partial(openai.OpenAI(base_url=url, api_key="none").post, "/chat/completions")
    return lambda messages: post(body={"messages": messages, "tools": TOOLS}, cast_to=object)


def milliseconds(action) -> float:
    started = time.process_time()
    action()
    return (time.process_time() - started) * 1000


def measure(model: str, url: str) -> list[float]:
    first = milliseconds(lambda: sender(model, url)(conversation(0)))
    send = sender(model, url)
    later = (
        [milliseconds(partial(send, conversation(n))) for _ in range(REQUESTS)] for n in (0, 30)
    )
    return [first, *map(statistics.median, later)]


def main() -> None:
    runs: dict[str, list[list[float]]] = {model: [] for model in MODELS}
    with ScriptedModel([]) as server:
        for model in MODELS * PROCESSES:
            command = [sys.executable, __file__, model, server.url]
            runs[model].append(json.loads(subprocess.check_output(command)))
    rows = [[name, *map(statistics.median, zip(*each, strict=True))] for name, each in runs.items()]
    headers = ["CPU ms", "imports and first request", "1 message", "61 messages"]
    print(tabulate(rows, headers, floatfmt=".1f"))


if __name__ == "__main__":
    print(json.dumps(measure(*sys.argv[1:]))) if sys.argv[1:] else main()
