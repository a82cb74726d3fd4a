"""Measures secret detection: `python benchmarks/secret_detection.py FOLDER`.

Recall is on made-up secrets, one generated from each of Kingfisher's patterns and kept if
Kingfisher itself reports it. It shows what is lost by loading those rules only for text with a
random-looking word. False alarms and speed are on the Python files under FOLDER.
"""

import random
import re
import string
import sys
import time
from contextlib import suppress
from pathlib import Path
from re import _parser

from kingfisher_sdk import Scanner

from ues.redaction import holds_secret, redact

CHARACTERS = string.ascii_letters + string.digits + "-_=:+/. \"'"
CATEGORIES = {"CATEGORY_DIGIT": r"\d", "CATEGORY_WORD": r"\w", "CATEGORY_SPACE": " "}


def members(items):
    """A character class as a pattern."""
    parts = {
        "NEGATE": lambda _: "^",
        "LITERAL": lambda code: re.escape(chr(code)),
        "RANGE": lambda ends: "-".join(re.escape(chr(code)) for code in ends),
        "CATEGORY": lambda name: CATEGORIES.get(str(name), r"\w"),
    }
    return "[" + "".join(parts[str(kind)](value) for kind, value in items) + "]"


def example(tree, draw):
    """A text that matches a parsed pattern."""
    text = ""
    for kind, value in tree:
        match str(kind):
            case "LITERAL":
                text += chr(value)
            case "IN":
                text += draw.choice(re.findall(members(value), CHARACTERS) or " ")
            case "ANY" | "NOT_LITERAL":
                text += " "
            case "BRANCH":
                text += example(value[1][0], draw)
            case "SUBPATTERN":
                text += example(value[-1], draw)
            case "MAX_REPEAT" | "MIN_REPEAT":
                text += "".join(example(value[2], draw) for _ in range(value[0]))
    return text


def recall():
    scanner, draw, secrets = Scanner(), random.Random(1), []
    for rule in scanner.rules.metadata():
        pattern = scanner.rules.detail(rule["id"])["detection_regex"]
        with suppress(re.error):  # syntax that Python lacks
            tree = _parser.parse(re.sub(r"\(\?-?i\)|\\z", "", pattern))
            text = f"use {example(tree, draw)} here"
            secrets += [(text, each.secret) for each in scanner.scan(text) if each.visible][:1]
    masked = sum(secret not in redact(text) for text, secret in secrets)
    withheld = sum(holds_secret(text) for text, _ in secrets)
    print(f"of {len(secrets)} made-up secrets: {masked} masked, {withheld} withhold a file")


def false_alarms(folder):
    files = [file for file in sorted(folder.rglob("*.py")) if file.stat().st_size < 200_000]
    texts = [file.read_text(errors="replace") for file in files[:2500]]
    started = time.process_time()
    withheld = sum(map(holds_secret, texts))
    speed = sum(map(len, texts)) / 1e6 / (time.process_time() - started)
    print(f"of {len(texts)} source files: {withheld} withheld, at {speed:.0f} MB/s")


if __name__ == "__main__":
    recall()
    false_alarms(Path(sys.argv[1]))
