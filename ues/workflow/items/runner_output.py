"""Reads the summary of a test runner, which can contradict a check's exit code of 0."""

import re

# What a runner prints when it passed with no test run, and what it prints when one ran.
_NONE_RAN = re.compile(
    r"""^(?:
        Ran\ 0\ tests\ in\ \d                                        # unittest
      | Ran\ (?P<all>\d+)\ tests?\ in\ \S+\s+OK\ \(skipped=(?P=all)\)
      | =*\ ?(?:no\ tests\ ran|\d+\ (?:skipped|deselected)[\w, ]*)\ in\ \d  # pytest
      | =*\ ?[\d/]+\ tests?\ collected\b[\w() ]*\ in\ \d             # pytest --collect-only
      | s+\ +\[100%\]                                                # pytest -qq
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
      | ^s*+[.xX][.sxX]*+\ +\[\ *\d+%\]
      | ^ok\ +\t(?!.*\[no\ tests)""",
    re.VERBOSE | re.MULTILINE,
)
_SOME_FAILED = re.compile(
    r"""^(?:
        =*\ ?(?:\d+\ \w+,\ )*[1-9]\d*\ (?:failed|errors?)\b[\w, ]*\ in\ \d.*  # pytest
      | FAILED\ \((?:failures|errors)=.*                             # unittest
      | [#\u2139]\ fail\ [1-9].*                                     # node --test
      | \ *Tests:?\ +[1-9]\d*\ failed.*                              # Jest, Vitest
      | \ *[1-9]\d*\ failing$                                        # Mocha
      | FAIL\t.*                                                     # go test
      | test\ result:\ FAILED\..*                                    # cargo test
      | \d+\ (?:examples?|tests?|runs?),.*\b[1-9]\d*\ failures?\b.*  # RSpec, Minitest, ExUnit
      | Tests:\ \d+,\ Assertions:.*(?:Failures|Errors):\ [1-9].*     # PHPUnit
      | (?:\[INFO\]\ BUILD\ FAILURE|BUILD\ FAILED\ in\ \d).*         # Maven, Gradle
      | Failed!\ +-\ Failed:.*                                       # dotnet test
      | \d+%\ tests\ passed,\ [1-9]\d*\ tests?\ failed.*             # CTest
      | \ [1-9]\d*\ fail$ | FAILED\ \|\ \d+\ passed.*                # Bun, Deno
    )""",
    re.VERBOSE | re.MULTILINE,
)
_RUNNER = re.compile(r"(?<![\w-])(?:pytest|unittest|jest|vitest|mocha|--test|cargo test)(?!\S)")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")


def ran_no_tests(output: str) -> bool:
    """Whether a known test runner says that it ran no test, and none says that it ran one."""
    plain = _COLOUR.sub("", output)
    return bool(_NONE_RAN.search(plain)) and not _SOME_RAN.search(plain)


def reported_failure(check: str, output: str) -> str | None:
    """The summary line in which a known test runner reports a failed test, if any.

    Tests may print the summaries of inner runs. So if the check starts the runner itself, a later
    summary of passing tests overrides it. In a script's output, that may be another suite's.
    """
    plain = _COLOUR.sub("", output)
    failures = list(_SOME_FAILED.finditer(plain))
    if not failures or (_RUNNER.search(check) and _SOME_RAN.search(plain, failures[-1].end())):
        return None
    return failures[-1][0].strip("= \r")
