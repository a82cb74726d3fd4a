import os
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ues.context.repository.evidence import Lines
from ues.context.repository.packing import MAX_POINTERS
from ues.context.repository.search import Repository
from ues.errors import UesError

TASK = "apply_discount rounds the wrong way"


def find(root, task=TASK, budget=4000, **options):
    return Repository(root, cache=False).find(task, budget=budget, **options)


def paths(evidence):
    return {excerpt.path for excerpt in evidence.excerpts}


def numbered(excerpts):
    return [(each.path, n) for each in excerpts for n in range(each.start_line, each.end_line + 1)]


def many_functions(word, count=60):
    return "".join(f"def {word}_{n}(x):\n    y = x + {n}\n    return y\n\n\n" for n in range(count))


def test_the_named_function_comes_first_with_its_import_and_its_test(shop):
    evidence = find(shop)
    best = evidence.excerpts[0]
    assert "apply_discount" in best.symbols
    assert (best.path, best.bucket, best.score) == ("shop/cart.py", "references", 1)
    assert {each.path: each.bucket for each in evidence.excerpts[1:]} == {
        "shop/money.py": "references",
        "tests/test_cart.py": "tests",
    }
    assert all(each.reasons for each in evidence.excerpts)


def test_a_test_is_found_through_its_code_when_it_has_no_word_of_the_task(shop, write):
    write({"tests/test_mail.py": "def test_it():\n    assert True\n"})
    assert paths(find(shop, "smtp delivery hangs")) == {"shop/mail.py", "tests/test_mail.py"}


def test_prose_finds_an_identifier_in_another_form(write):
    root = write({"a.js": "function parseHTTPHeaders() {}\n", "b.js": "function other() {}\n"})
    assert paths(find(root, "parsing an http header fails")) == {"a.js"}


def test_a_word_finds_its_abbreviation(write):
    root = write({"a.go": "func loadConfig() {}\n", "b.go": "func other() {}\n"})
    assert paths(find(root, "The configuration is ignored")) == {"a.go"}


@pytest.mark.parametrize(("task", "path"), [("Größe prüfen", "a.txt"), ("修复登录错误", "b.txt")])
def test_other_languages_match(write, task, path):
    root = write({"a.txt": "Die größe zählt.\n", "b.txt": "用户登录失败\n"})
    assert paths(find(root, task)) == {path}


def test_a_document_is_found_by_its_heading(shop):
    [best] = find(shop, "Change the licence", least_worth=0.5).excerpts
    assert (best.path, best.symbols) == ("README.md", ("Licence",))


@pytest.mark.parametrize(
    "frame",
    [
        'File "/srv/app/lib/steps.py", line 202, in run',
        "at run (file:///srv/app/lib/steps.py:202:7)",
        "at lib.Steps.run(steps.py:202)",
        r"C:\app\lib\steps.py(202,7): error",
    ],
)
def test_a_stack_trace_leads_to_its_line(write, frame):
    root = write({"lib/steps.py": many_functions("step"), "lib/run.py": many_functions("run")})
    evidence = find(root, f"It crashes\n{frame}", budget=100)
    assert ("lib/steps.py", 202) in numbered(evidence.excerpts[:1])
    assert "stack trace" in evidence.excerpts[0].reasons[0]


def test_a_frame_is_packed_though_another_file_has_all_the_words(write):
    root = write({"a.py": many_functions("open_cache"), "b.py": many_functions("step")})
    excerpts = find(root, "open_cache fails\n  a.py:7\n  b.py:202\n  b.py:9999", 150).excerpts
    assert {("a.py", 7), ("b.py", 202)} <= set(numbered(excerpts))


def test_documents_come_before_code_when_the_task_is_about_them(write):
    root = write({"a.py": "retry = limit\n", "b.md": "The retry limit is 3.\n"})
    assert find(root, "Raise the retry limit").excerpts[0].path == "a.py"
    write({"retry.md": "The retry limit is 3.\n"})
    assert find(root, "Explain the retry limit in the guide").excerpts[0].path == "retry.md"


@pytest.mark.parametrize("task", ["", "?!", "zebra quagga"])
def test_a_task_that_matches_nothing_gets_nothing(shop, task):
    evidence = find(shop, task)
    assert (evidence.excerpts, evidence.pointers) == ((), ())


def test_an_empty_folder_gives_nothing_but_says_so_of_a_declared_file(root):
    evidence = find(root, declared=["a.py"])
    assert evidence.excerpts == ()
    assert [each.path for each in evidence.withheld] == ["a.py"]


def test_least_worth_fills_the_room_or_saves_it(shop):
    assert "shop/mail.py" in paths(find(shop, least_worth=0))
    sparing = find(shop, least_worth=0.99)
    assert "count_items" not in sparing.excerpts[0].text
    assert "count_items" in [pointer.symbol for pointer in sparing.pointers]


def test_what_does_not_fit_is_a_pointer(write):
    root = write({f"{name}.py": many_functions("step") for name in "abcdefgh"})
    evidence = find(root, "step_7 is slow", budget=10)
    assert evidence.excerpts == ()
    assert len(evidence.pointers) == MAX_POINTERS
    assert len({pointer.path for pointer in evidence.pointers}) >= MAX_POINTERS / 2
    best = evidence.pointers[0]
    assert (best.symbol, best.start_line, best.end_line) == ("step_7", 36, 38)


@pytest.mark.parametrize("spelling", ["shop/mail.py", "./shop/mail.py", "shop\\mail.py", "shop/"])
def test_a_declared_file_is_packed_though_it_does_not_match(shop, spelling):
    buckets = {each.path: each.bucket for each in find(shop, declared=[spelling]).excerpts}
    assert buckets["shop/mail.py"] == "declared"


def test_each_bucket_has_its_room_and_passes_on_what_it_leaves(write):
    root = write({"a.py": many_functions("step"), "test_a.py": many_functions("test_step")})
    excerpts = find(root, "step", {"declared": 600, "tests": 300, "references": 100}).excerpts
    used = {"tests": 0, "references": 0}
    for each in excerpts:
        used[each.bucket] += len(each.text)
    assert 240 < used["tests"] <= 300
    assert 640 < used["references"] <= 1000 - used["tests"]


def test_an_expansion_gives_only_new_lines(write):
    root = write({"a.py": many_functions("step")})
    seen = [*find(root, "step_7", 300).excerpts, Lines("a.py", 2, 101)]
    more = find(root, "step_7", 300, seen=seen).excerpts
    assert more
    assert not set(numbered(more)) & set(numbered(seen))


@pytest.mark.parametrize(("budget", "cause"), [(-1, "negative"), ({"test": 1}, "mean 'tests'")])
def test_a_bad_budget_is_refused(shop, budget, cause):
    with pytest.raises(UesError, match=cause):
        find(shop, budget=budget)


PIECES = ["def cart():", "class A {", "}", "  ", "\n", "\n\n", "\r\n", "\r", "\f", "\u2028", "é"]
PIECES += ["# cart", '"""', "cart " * 60, "fn f() {", "\x01"]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)
@given(
    text=st.lists(st.sampled_from(PIECES), max_size=60).map("".join),
    suffix=st.sampled_from(["py", "ts", "rs", "go", "java", "md"]),
    bom=st.sampled_from(["", "\ufeff"]),
    budget=st.integers(0, 2000),
)
def test_excerpts_are_exact_lines_within_the_budget(root, text, suffix, bom, budget):
    file = root / f"cart.{suffix}"
    file.write_bytes((bom + text).encode())
    excerpts = find(root, "cart", budget).excerpts
    file.unlink()
    *whole, rest = text.split("\n")
    lines = [f"{line}\n" for line in whole] + [rest] * bool(rest)
    for each in excerpts:
        assert each.end_line <= len(lines)
        assert each.text == "".join(lines[each.start_line - 1 : each.end_line])
    assert sum(len(each.text) for each in excerpts) <= budget
    assert len(set(numbered(excerpts))) == len(numbered(excerpts))


def test_the_result_is_the_same_under_any_hash_seed(shop):
    script = (
        "import sys; from ues.context.repository.search import Repository\n"
        "print(Repository(sys.argv[1], cache=False).find(sys.argv[2], budget=4000))"
    )
    for seed in "12":
        environment = {**os.environ, "PYTHONHASHSEED": seed}
        printed = subprocess.check_output(
            [sys.executable, "-c", script, shop, TASK], env=environment, text=True
        )
        assert printed.strip() == str(find(shop))


def test_history_counts_only_when_asked_and_at_the_top_of_a_repository(write, git):
    root = write({"lib/a.py": "retry = 1\n", "lib/b.py": "retry = 2\n"})
    git("add", ".")
    git("commit", "-qm", "Start")
    assert Repository(root).find("Retry on a timeout", budget=99).excerpts[0].path == "lib/a.py"
    write({"lib/b.py": "retry = 3\n"})
    git("commit", "-qam", "Lengthen the timeout")
    best = Repository(root).find("Retry on a timeout", budget=99).excerpts[0]
    assert best.path == "lib/b.py"
    assert "commits with like messages changed the file" in best.reasons
    assert find(root, "Retry on a timeout", history=False).excerpts[0].path == "lib/a.py"
    assert find(root / "lib", "Retry on a timeout").excerpts[0].path == "a.py"
