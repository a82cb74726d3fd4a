"""Skills and manifests for each rule about loading. No case says what a client does with it.

A skill counts as whole in a client if the text that is listed for it has both `START` and `END`.
"""

START, END = "Alpha", "omega"
TEXT = f"{START} {END}"


def page(more="", *, description=TEXT, name="NAME", body="Body.\n"):
    """`NAME` stands for the name of the skill's folder."""
    keys = {"name": name, "description": description}
    lines = "".join(f"{key}: {value}\n" for key, value in keys.items() if value is not None)
    return f"---\n{lines}{more}---\n{body}"


def described(text, more=""):
    return page(more, description=text.replace("<<", START).replace(">>", END))


FILES = {
    "plain": page(),
    "bom": "\ufeff" + page(),
    "crlf": page().replace("\n", "\r\n"),
    "cr": described(f"<< {'and ' * 30}>>").replace("\n", "\r"),
    "latin-1": page(body="caf\xe9").replace("NAME", "latin-1").encode("latin-1"),
    "utf-16": page().encode("utf-16"),
    "empty": "",
    "blank-first": "\n" + page(),
    "space-first": " " + page(),
    "title-first": "# Title\n" + page(),
    "no-frontmatter": f"# {TEXT}\n\nMore.\n",
    "empty-frontmatter": f"---\n---\n{TEXT}\n",
    "unclosed": page().replace("\n---\n", "\n\nSome words\n"),
    "closed-by-dots": page().replace("\n---\n", "\n...\n"),
    "closed-by-four": page().replace("\n---\n", "\n----\n"),
    "closed-indented": page().replace("\n---\n", "\n  ---\n"),
    "spaces-after-dashes": page().replace("---\n", "--- \n"),
    "language-after-dashes": page().replace("---", "---yaml", 1),
    "no-body": page(body="").rstrip(),
    "under-a-megabyte": page(body="x" * 999_000),
    "over-a-megabyte": page(body="x" * 1_000_000),
}

SYNTAX = {
    "colon": described("<< when: >>"),
    "colon-crlf": described("<< when: >>").replace("\n", "\r\n"),
    "colon-last": described("<< >>:"),
    "colon-then-more": described("<< when: x\n  >>"),
    "colon-later": described("<<\n  when: >>"),
    "colon-then-list": described("<< when:\n  - >>"),
    "colon-and-hash": described("<< when: #12 >>"),
    "colon-and-quotes": described('<< when: "x" it\'s \\d >>'),
    "colon-in-license": page("license: a: b\n"),
    "colon-in-hint": page("argument-hint: a: b\n"),
    "colon-in-metadata": page("metadata:\n  a: b: c\n"),
    "colon-beside-block": described(">-\n  << >>", "license: a: b\n"),
    "colon-beside-hash": described("<< #12 >>", "license: a: b\n"),
    "two-hints": page("argument-hint: [from] [to]\n"),
    "one-hint": page("argument-hint: [from]\n"),
    "open-bracket": page("argument-hint: [from\n"),
    **{
        f"starts-{name}": described(f"{start} << >>")
        for name, start in zip(
            ("bracket", "brace", "tick", "at", "star", "percent", "bang", "dash", "angle", "quote"),
            ("[beta]", "{x}", "`x`", "@x", "**x**", "%x", "!x", "-", ">", '"x"'),
            strict=True,
        )
    },
    "inner-quotes": described('"<< "x" >>"'),
    "inner-apostrophe": described("'<< it's >>'"),
    "open-quote": page('license: "MIT\n'),
    "bad-escape": described('"<< \\d >>"'),
    "escaped-emoji": described('"<< \\ud83d\\ude00 >>"'),
    "tab-indent": page("metadata:\n\tb: c\n"),
    "tab-after-colon": page().replace("description: ", "description:\t"),
    "nothing-after-colon": page().replace("description: ", "description:"),
    "hard-space": page("license:\xa0MIT\n"),
    "unindented": described("<<\n>>"),
    "quoted-unindented": described('"<<\n>>"'),
    "quoted-indented": described('"<<\n  >>"'),
    "bad-tag": page("beta: !!bool maybe\n"),
    "equals-sign": page("separator: =\n"),
    "list-of-keys": f"---\n- description: {TEXT}\n---\nBody.\n",
    "description-twice": page(f"description: Again {TEXT}\n"),
    "license-twice": page("license: a\nlicense: b\n"),
    "inner-key-twice": page("metadata:\n  a: b\n  a: c\n"),
    "hash": described("<< #launch >>"),
    "quoted-hash": described('"<< #launch >>"'),
    "remark": described("<< >> # a remark"),
    "dashes": described("<< --- >>"),
    "quoted-dashes": described('"<< --- >>"'),
    "dashes-in-block": described("|\n  <<\n  ---\n  >>"),
    "dashes-in-last-comment": page("# ---\n"),
}

NAMES = {
    "no-name": page(name=None),
    "null-name": page(name=""),
    "other-name": page(name="billing"),
    "display-name": page(name="Display Name"),
    "number-name": page(name="77"),
    "list-name": page(name="[a]"),
    "long-name": page(name="k" * 65),
    **dict.fromkeys(("n" * 64, "m" * 65, "Upper", "a--b", "a_b", "café", "on", "2048"), page()),
    **dict.fromkeys(("claude-helper", "synced"), page()),
}

VALUES = {
    "no-description": page(description=None, body=f"\n# {TEXT}\nMore.\n"),
    "long-first-line": page(description=None, body=f"{TEXT} {'x' * 200}\n"),
    "null-description": page(description="", body=TEXT),
    "empty-description": page(description='""', body=TEXT),
    "list-description": described("[<< >>]"),
    "map-description": described("{a: << >>}"),
    "block": described("|\n  << a\n  b   c\n\n  >>"),
    "angle-brackets": described("<< <b> & >>"),
    **{f"long-{size}": described(f"{TEXT} ".ljust(size, "x")) for size in (1024, 1025, 1536, 1537)},
    "when": page("when_to_use: Later.\n"),
    "when-as-list": page("when_to_use: [a, b]\n"),
    "when-misspelt": page("when-to-use: Later.\n"),
    "when-long": page(f"when_to_use: {'w' * 1600}\n"),
    "metadata-values": page("metadata:\n  tags: [a]\n  version: 1\n"),
    "metadata-text": page("metadata: x\n"),
    "metadata-list": page("metadata: [x]\n"),
    "metadata-null": page("metadata:\n"),
    "short-description": page("metadata:\n  short-description: Short.\n"),
    "short-description-list": page("metadata:\n  short-description: [a]\n"),
    "tools-list": page("allowed-tools: [Read, Grep]\n"),
    "long-compatibility": page(f"compatibility: {'c' * 501}\n"),
    "unknown-key": page("version: 2\n"),
    "no-slash-command": page("user-invocable: false\n"),
    "all-paths": page('paths: "**"\n'),
    "no-paths": page("paths: []\n"),
}

OPTED_OUT = {
    "manual": page("disable-model-invocation: true\n"),
    "manual-yes": page("disable-model-invocation: yes\n"),
    "some-paths": page('paths: ["**/*.tsx"]\n'),
    "paths-as-text": page("paths: src/**\n"),
    "explicit-only": page(),
}
"""The author hides these from some hosts, which is no fault."""

PLACES = {
    "lower-case": "lower-case/skill.md",
    "depth-2": "group/depth-2/SKILL.md",
    "depth-6": "a/b/c/d/e/depth-6/SKILL.md",
    "depth-7": "a/b/c/d/e/f/depth-7/SKILL.md",
    "in-hidden": ".hidden/in-hidden/SKILL.md",
}

PLUGINS = {
    "sound": {},
    "no-prefix": {"skills": "skills/"},
    "no-prefix-in-list": {"skills": ["extra"]},
    "dot": {"skills": "."},
    "extra": {"skills": ["./extra/"]},
    "one-skill": {"skills": ["./extra/more"]},
    "one-file": {"skills": ["./extra/more/SKILL.md"]},
    "gone": {"skills": ["./gone"]},
    "outside": {"skills": ["./../sound/extra"]},
    "number": {"skills": 4},
    "objects": {"skills": [{"path": "./extra"}]},
    "null": {"skills": None},
    "empty-list": {"skills": []},
    "empty-name": {"name": ""},
    "spaced-name": {"name": "a b"},
    "colon-name": {"name": "a:b"},
    "odd-name": {"name": "Odd_name.x"},
    "long-name": {"name": "l" * 200},
    "number-version": {"version": 1},
    "odd-version": {"version": "x"},
    "odd-details": {"description": 4, "author": "me", "keywords": "a", "homepage": "x", "x": 1},
    "commands": {"commands": "commands/"},
    "agents-folder": {"agents": "./agents/"},
    "hooks-folder": {"hooks": "./hooks"},
    "servers": {"mcpServers": ".mcp.json"},
    "language-servers": {"lspServers": "x.json"},
    "styles": {"outputStyles": "x"},
    "no-name": "{}",
    "bom": '\ufeff{"name": "bom"}',
    "trailing-comma": '{"name": "trailing-comma",}',
    "key-twice": '{"name": "x", "name": "key-twice"}',
    "list": "[]",
}

CODEX_PLUGINS = {
    "sound": {},
    "extra": {"skills": "./extra/"},
    "no-prefix": {"skills": "extra/"},
    "no-prefix-default": {"skills": "skills/"},
    "gone": {"skills": "./gone"},
    "number-version": {"version": 1},
    "odd-details": {"author": "me"},
}

ENTRIES = {
    "sound": {},
    "extra": {"skills": ["./extra/more"], "strict": False},
    "no-prefix": {"skills": ["extra/more"]},
    "bare-source": {"source": "bare-source"},
    "text-author": {"author": "me"},
    "number-version": {"version": 1},
    "number-description": {"description": 1},
    "text-keywords": {"keywords": "a"},
    "own-manifest": {"skills": ["./extra/more"]},
    "own-manifest-not-strict": {"skills": ["./extra/more"], "strict": False},
}
"""Of a marketplace for Claude Code."""

MARKETPLACES = [
    {"name": "sound", "owner": {"name": "o"}, "plugins": []},
    {"name": "no-owner", "plugins": []},
    {"name": "a b", "owner": {"name": "o"}, "plugins": []},
    {"name": "no-plugins", "owner": {"name": "o"}},
]
