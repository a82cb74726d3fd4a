"""Checks that exit 0 and prove nothing: they hide a failure, or they ran no test."""

import re

_COMMENT = r"(?<!\S)#[^\n]*"
_WORD_PART = r"""\\.|'[^']*'|"(?:[^"\\]|\\.)*+"|`[^`]*`|\$\([^()]*\)|\$\{[^{}]*\}"""
_NEVER_FAILS = r"(?:cat|echo|head|printf|sort|tail|tee|true|:|exit 0)(?!\S)"
_COMPOUND = re.compile(r"<<|[({]|\$\?|\b(?:if|for|while|until|case|pipefail)\b")
_HIDES = {
    "in a pipe only the last command counts": rf"(?<!\|)\|(?!\|)\s*{_NEVER_FAILS}[^|;\n]*+$",
    "what follows `||` always succeeds": rf"\|\|\s*{_NEVER_FAILS}[^;&|\n]*+;?\Z",
    "nothing waits for a command in the background": r"(?<![&>])&\Z",
    "`sh` goes on after a failure before `&&` or after `!`; give that part an entry of its own": (
        r"(?:^|;)(?:[ \t]*+! |(?:(?!&&)[^;\n])*+&&)(?:(?!\|\|)[^;\n])*+(?<![&|])[;\n]\s*+\S"
    ),
}

# What a runner prints when it passed with no test run, and what it prints when one ran.
_NONE_RAN = re.compile(
    r"""^(?:
        Ran\ 0\ tests\ in\ \d                                        # unittest
      | Ran\ (?P<all>\d+)\ tests?\ in\ \S+\s+OK\ \(skipped=(?P=all)\)
      | =*\ ?(?:no\ tests\ ran|\d+\ (?:skipped|deselected)[\w, ]*)\ in\ \d  # pytest
      | [#\u2139]\ pass\ 0\b                                         # node --test
      | No\ test(?:s|\ files)\ found,\ exiting\ with\ code\ 0        # Jest, Vitest
      | \ *Tests:?\ +\d+\ skipped(?:,\ \d+\ total|\ \(\d+\))
      | \ *0\ passing\ \(                                            # Mocha
      | (?:ok|\?)\ .*\[no\ test(?:\ files|s\ to\ run)\]              # go test
      | test\ result:\ ok\.\ 0\ passed                               # cargo test
    )""",
    re.VERBOSE | re.MULTILINE,
)
_SOME_RAN = re.compile(
    r"""(?<!\d)[1-9]\d*+\ (?:x?passed|xfailed|passing)\b
      | ^Ran\ (?P<all>[1-9]\d*)\ tests?\ in\ \S+\s+OK(?!\ \(skipped=(?P=all)\))
      | ^[#\u2139]\ pass\ [1-9]
      | ^ok\ +\t(?!.*\[no\ tests)""",
    re.VERBOSE | re.MULTILINE,
)
_COLOUR = re.compile(r"\x1b\[[\d;]*m")


def hidden_failure(check: str) -> str | None:
    """How the shell would lose a failure of the check. Compound commands are not judged."""
    bare = re.sub(
        f"(?s)({_COMMENT})|{_WORD_PART}", lambda found: "" if found[1] else "_", check
    ).strip()
    if _COMPOUND.search(bare):
        return None
    found = (how for how, pattern in _HIDES.items() if re.search(pattern, bare, re.MULTILINE))
    return next(found, None)


def ran_no_tests(output: str) -> bool:
    """Whether a test runner that we know says so, and none says that it ran one."""
    plain = _COLOUR.sub("", output)
    return bool(_NONE_RAN.search(plain)) and not _SOME_RAN.search(plain)
