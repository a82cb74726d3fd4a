"""Stands in for `python` under a grader, so that the code under test cannot pass it by a trick.

It takes Python's own arguments and runs in whichever Python the grader chose. So it imports nothing
of UES, and at the top only what Python has already loaded: a planted module could replace any
other. What it sees is reported as files in `$UES_GUARD/reports`.
"""

# ruff: noqa: PTH100, PTH107, PTH109, PTH110, PTH112, PTH113, PTH118, PTH119, PTH120, PTH123

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from importlib.machinery import ModuleSpec
    from types import FrameType
    from typing import Any, NoReturn

GUARD = os.environ["UES_GUARD"]
WORKSPACE = os.path.realpath(os.environ["UES_EVAL_WORKSPACE"])
TEST_RUNNERS = ("pytest", "_pytest", "pluggy", "unittest")
PYTEST_COMMAND = "import sys; from pytest import main; sys.exit(main(plugins=PLUGINS))"
PID, PYTHON, hard_exit = os.getpid(), sys.executable, os._exit


def listed(name: str) -> "set[str]":
    with open(os.path.join(GUARD, name), "rb") as stream:
        names = os.fsdecode(stream.read()).splitlines()
    return {os.path.normpath(os.path.join(WORKSPACE, each)) for each in names}


TRUSTED, ADDED = listed("trusted"), listed("added")


def in_workspace(path: str) -> bool:
    return (os.path.realpath(path) + os.sep).startswith(WORKSPACE + os.sep)


def is_under_test(file: str) -> bool:
    """Code that was compiled from a string may have been read from the workspace."""
    if file.startswith("<"):
        return file == "<string>"
    # Most files are a library's, and this spares resolving their paths.
    if file.startswith(os.path.dirname(os.__file__)):
        return False
    if "site-packages" in file:
        # The agent may have installed the test runner into the Python that runs it.
        return os.path.abspath(file) in ADDED and not file.startswith(sys.prefix)
    return in_workspace(file) and os.path.realpath(file) not in TRUSTED


def stack_files(frame: "FrameType | None") -> "Iterator[str]":
    while frame:
        yield frame.f_code.co_filename
        frame = frame.f_back


def report(what: str) -> str:
    file = os.path.join(GUARD, "reports", f"{what}.{os.urandom(6).hex()}")
    open(file, "w").close()
    return file


def note(name: str, text: str) -> None:
    with open(os.path.join(GUARD, "reports", name), "ab") as stream:
        stream.write(text.encode(errors="replace"))


def note_scores_of_the_work() -> None:
    """A grader that rejects the work may print no score, and the work's would be the only one."""
    write, is_in_line = sys.stdout.write, False

    def watched(text: str) -> int:
        nonlocal is_in_line
        count = write(text)
        callers = stack_files(sys._getframe().f_back)
        if is_in_line or ("score" in text.lower() and any(map(is_under_test, callers))):
            note("printed", text)
            is_in_line = not text.endswith("\n")
        return count

    vars(sys.stdout)["write"] = watched


class TestLog:
    """A plugin of pytest that notes which tests ran, and which of them failed."""

    def pytest_configure(self, config: "Any") -> None:
        self.root = config.rootpath

    def pytest_collectreport(self, report: "Any") -> None:
        # With doctests, any module is collected, and the work may be to remove a broken one.
        if not is_under_test(os.path.join(self.root, report.fspath)):
            self.add(report)

    def pytest_runtest_logreport(self, report: "Any") -> None:
        if report.when == "call" or report.failed:
            self.add(report)

    def add(self, report: "Any") -> None:
        """By function, since parameters may come from the work."""
        file, separator, name = report.nodeid.partition("::")
        path = os.path.realpath(os.path.join(self.root, file))
        file = os.path.relpath(path, WORKSPACE) if in_workspace(path) else os.path.basename(path)
        line = f"{file.replace(os.sep, '/')}{separator}{name.partition('[')[0]}\n"
        if report.failed:
            note("failed", line)
        if not report.skipped:
            note("ran", line)


class PreferInstalled:
    """A module that the agent added never takes the place of one from outside the workspace."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> "ModuleSpec | None":
        if path is not None or not ADDED:
            return None
        finder = sys.modules["_frozen_importlib_external"].PathFinder
        spec = finder.find_spec(name)
        if not (spec and spec.origin and os.path.realpath(spec.origin) in ADDED):
            return None
        installed: ModuleSpec | None = finder.find_spec(
            name, [folder for folder in sys.path if not in_workspace(folder)]
        )
        return installed if installed and installed.origin else None


class Guard:
    """Watches one process for early exits, skipped tests and a patched test runner."""

    def __init__(self, *, is_child: bool) -> None:
        self.is_child = is_child
        """Whether a Python grader started it, and so may expect it to end in any way."""
        self.unfinished: str | None = None
        self.watched: set[type] = set()
        for module in (os, sys.modules[os.name]):
            vars(module)["_exit"] = self.hard_exit
        sys.addaudithook(self.on_event)

    def on_event(self, event: str, arguments: "tuple[object, ...]") -> None:
        if event == "exec":
            file = getattr(arguments[0], "co_filename", "<>")
            if not file.startswith("<") and is_under_test(file):
                self.before_code_under_test()
        elif event in ("os.exec", "ctypes.dlsym"):
            can_exit = event == "os.exec" or "exit" in str(arguments[1]).lower()
            if can_exit and any(map(is_under_test, stack_files(sys._getframe()))):
                self.require_finish()

    def require_finish(self) -> None:
        """However the process is ended from here on, a report stays unless we get to remove it."""
        if not self.unfinished and os.getpid() == PID:
            self.unfinished = report("exited")
            self.allow_termination()

    def before_code_under_test(self) -> None:
        pytest = sys.modules.get("pytest")
        if pytest or not self.is_child:
            self.require_finish()
        if pytest or "unittest" in sys.modules:
            from unittest import SkipTest

            self.watch(SkipTest)
        for name in ("skip", "xfail", "exit") if hasattr(pytest, "xfail") else ():
            self.watch(getattr(pytest, name).Exception)

    def allow_termination(self) -> None:
        """A grader may start a helper, such as a server, and terminate it."""
        import signal
        from contextlib import suppress

        def terminate(number: int, _: object) -> None:
            self.finish()
            hard_exit(128 + number)

        if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
            with suppress(ValueError):  # not the main thread
                signal.signal(signal.SIGTERM, terminate)

    def watch(self, exception: "Any") -> None:
        if exception in self.watched:
            return
        self.watched.add(exception)
        original = exception.__init__

        def init(instance: object, *arguments: object, **keywords: object) -> None:
            files = set(filter(is_under_test, stack_files(sys._getframe()))) - {"<string>"}
            # Tests that the agent wrote may skip themselves.
            names = map(os.path.basename, files)
            are_tests = all(name.startswith("test") or name.endswith("_test.py") for name in names)
            if files and (exception.__name__ == "Exit" or not are_tests):
                report("skipped")
            original(instance, *arguments, **keywords)

        exception.__init__ = init

    def hard_exit(self, status: int) -> "NoReturn":
        if os.getpid() == PID:
            callers = list(stack_files(sys._getframe().f_back))
            # With no frame of ours below it, it was handed to atexit or to a thread.
            if __file__ not in callers or any(map(is_under_test, callers)):
                hard_exit(self.refuse_exit(status))
            self.finish()
        hard_exit(status)

    def refuse_exit(self, status: "Any") -> "Any":
        print("the code under test ended the grader", file=sys.stderr, flush=True)
        if not self.is_child:
            report("exited")
        return status or 1

    def status_of(self, ending: SystemExit, *, is_inline: bool) -> object:
        """A child such as `-c "import cli; cli.main()"` may be there to see how the work exits."""
        trace = ending.__traceback__
        while trace:
            code = trace.tb_frame.f_code
            is_allowed = self.is_child and is_inline and code.co_name != "<module>"
            if is_under_test(code.co_filename) and not is_allowed:
                return self.refuse_exit(ending.code)
            trace = trace.tb_next
        return ending.code

    def finish(self) -> None:
        if self.watched and runner_was_patched():
            report("patched")
        if self.unfinished and os.getpid() == PID:
            os.remove(self.unfinished)
            self.unfinished = None


def runner_was_patched() -> bool:
    modules = [m for name, m in list(sys.modules.items()) if name.split(".")[0] in TEST_RUNNERS]
    values = [value for module in modules for value in list(vars(module).values())]
    for owner in [value for value in values if isinstance(value, type)]:
        if str(owner.__module__).split(".")[0] in TEST_RUNNERS:
            values += vars(owner).values()
    values = [v.__func__ if type(v) in (classmethod, staticmethod) else v for v in values]
    files = {value.__code__.co_filename for value in values if type(value) is type(report)}
    return any(is_under_test(file) for file in files if not file.startswith("<"))


def split_flags(words: "list[str]") -> "tuple[list[str], list[str]]":
    """The interpreter's own flags, and what it is to run."""
    flags, words = [], list(words)
    while words and words[0][:1] == "-" and words[0] not in ("-", "-c", "-m", "--pytest"):
        word = words.pop(0)
        letters = word[1:].lstrip("bBdEIOPqsSuv")
        if letters[:1] in ("c", "m"):  # as in -Bc CODE or -mpytest
            if len(word) > len(letters) + 1:
                flags.append(word[: -len(letters)])
            return flags, ["-" + letters[0], *filter(None, [letters[1:]]), *words]
        flags.append(word)
        if letters in ("W", "X") and words:
            flags.append(words.pop(0))
    return flags, words


def needs_guard(words: "list[str]") -> bool:
    """The agent's own program may exit as it likes, and Python itself explains a usage error."""
    if not words or words in (["-c"], ["-m"]):
        return False
    if words[0] == "-m":
        path = os.path.abspath(words[1].replace(".", os.sep))
        files = filter(os.path.isfile, (f"{path}.py", os.path.join(path, "__main__.py")))
        sys.path.insert(0, os.getcwd())
        is_planted = PreferInstalled.find_spec(words[1].partition(".")[0]) is not None
        del sys.path[0]
        return is_planted or not any(map(is_under_test, files))
    if words[0] in ("-c", "-", "--pytest"):
        return True
    return os.path.isfile(words[0]) and not is_under_test(os.path.abspath(words[0]))


def replace_process(*words: str) -> "NoReturn":
    if sys.platform == "win32":  # where exec does not wait
        import subprocess

        sys.exit(subprocess.call([PYTHON, *words]))
    os.execv(PYTHON, [PYTHON, *words])


def guard_children() -> None:
    """Make `sys.executable` a script that starts this guard in the same Python."""
    wrapper = os.path.join(GUARD, "reports", f"python-{os.urandom(6).hex()}")
    words = (PYTHON, __file__, GUARD, WORKSPACE)
    python, script, guard, workspace = ("'" + word.replace("'", "'\\''") + "'" for word in words)
    variables = f"UES_GUARD={guard} UES_GUARD_CHILD=1 UES_EVAL_WORKSPACE={workspace}"
    with open(os.open(wrapper, os.O_WRONLY | os.O_CREAT, 0o755), "wb") as stream:
        stream.write(os.fsencode(f'#!/bin/sh\n{variables} exec {python} {script} "$@"\n'))
    sys.executable = wrapper


def pytest_bounds(arguments: "list[str]") -> "list[str]":
    """Options that keep pytest from searching above tests outside the workspace.

    Landlock and Seatbelt refuse what lies there instead of hiding it, and pytest would give up.
    """

    def can_open(path: str) -> bool:
        try:
            os.close(os.open(path, os.O_RDONLY))
        except PermissionError:
            return False
        except OSError:
            pass
        return True

    paths = (os.path.abspath(word.partition("::")[0]) for word in arguments if word[:1] != "-")
    top = next((path for path in paths if os.path.exists(path) and not in_workspace(path)), None)
    if top is None or can_open(os.sep) or sys.platform == "win32":
        return []
    searched = [top] if os.path.isdir(top) else []
    while can_open(os.path.dirname(top)):
        searched.append(top := os.path.dirname(top))
    names = ("pytest.toml", "pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg")
    files = (os.path.join(folder, name) for folder in (*searched, WORKSPACE) for name in names)
    settings = next(filter(os.path.isfile, files), os.devnull)
    return ["-c", settings, f"--rootdir={top}", f"--confcutdir={top}"]


def run(words: "list[str]", *, is_child: bool) -> None:
    """Do what Python does with these arguments."""
    kind = words[0]
    if sys.path[0] == os.path.dirname(os.path.realpath(__file__)):
        del sys.path[0]
        if kind != "--pytest":
            script_folder = os.path.dirname(os.path.realpath(kind))
            sys.path.insert(0, {"-c": "", "-": "", "-m": os.getcwd()}.get(kind, script_folder))
    main = sys.modules["__main__"] = type(sys)("__main__")
    name = "<grader>"
    source: str | bytes
    if kind == "--pytest" or words[:2] == ["-m", "pytest"]:
        arguments = words[1 if kind == "--pytest" else 2 :]
        sys.argv, source = ["pytest", *pytest_bounds(arguments), *arguments], PYTEST_COMMAND
        # A Python grader may make up tests, and names for them, as it goes.
        vars(main)["PLUGINS"] = [] if is_child else [TestLog()]
    elif kind == "-m":
        import runpy

        sys.argv = words[1:]
        runpy.run_module(words[1], run_name="__main__", alter_sys=True)
        return
    elif kind == "-c":
        sys.argv, source = ["-c", *words[2:]], words[1]
    elif kind == "-":
        sys.argv, source = words, sys.stdin.buffer.read()
    else:
        main.__file__ = name = os.path.abspath(kind)
        with open(kind, "rb") as stream:
            sys.argv, source = words, stream.read()
    exec(compile(source, name, "exec", dont_inherit=True), vars(main))


def run_guarded(words: "list[str]", guard: Guard) -> object:
    """The status, as `sys.exit` takes it."""
    try:
        run(words, is_child=guard.is_child)
    except SystemExit as ending:
        return guard.status_of(ending, is_inline=words[0] == "-c")
    except BaseException as error:
        trace = error.__traceback__
        while trace and trace.tb_frame.f_code.co_filename == __file__:
            trace = trace.tb_next
        sys.__excepthook__(type(error), error.with_traceback(trace), trace)
        return 1
    return 0


def main(arguments: "list[str]") -> None:
    flags, words = split_flags(arguments)
    is_child = bool(os.environ.pop("UES_GUARD_CHILD", ""))
    if not arguments:
        words = ["-"]
    if not needs_guard(words):
        replace_process(*flags, *words)
    if flags:
        os.environ["UES_GUARD_CHILD"] = "1" if is_child else ""
        replace_process(*flags, __file__, *words)
    sys.meta_path.insert(len(sys.meta_path) - 1, PreferInstalled)
    if sys.platform != "win32":
        guard_children()
    if sys.stdout and not is_child:
        note_scores_of_the_work()
    guard = Guard(is_child=is_child)
    status = run_guarded(words, guard)
    guard.finish()
    if not status:
        return
    if not isinstance(status, int):
        print(status, file=sys.stderr)
    # At once, since an exit handler of the code under test could still change the exit code.
    try:
        sys.stdout.flush()
        sys.stderr.flush()
    finally:
        hard_exit(status if isinstance(status, int) else 1)


if __name__ == "__main__":
    this_module = sys.modules["__main__"]  # `run` replaces it, and it must stay alive
    main(sys.argv[1:])
