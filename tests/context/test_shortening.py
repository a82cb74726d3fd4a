import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ues.context.shortening import ShortenedOutput, shorten
from ues.context.store import EvidenceStore
from ues.errors import UesError

NOISE = "".join(f"compiling module {chr(97 + n % 26) * (n % 9 + 1)} now\n" for n in range(500))
lines = st.sampled_from(["E  boom\n", "\n", "ok 1\n", "a.py:3: é\r\n", "def f():\n", "x" * 900])


def test_short_output_is_untouched_and_not_stored(tmp_path):
    assert shorten("1 passed", store=EvidenceStore(tmp_path)).text == "1 passed"
    assert list(tmp_path.iterdir()) == []


def test_a_limit_has_room_for_the_reference():
    with pytest.raises(UesError, match="at least 256"):
        shorten(NOISE, 100)


@given(
    text=st.lists(lines, max_size=200).map("".join),
    limit=st.integers(256, 3000),
    tool=st.sampled_from(["bash", "read", "grep"]),
)
def test_the_limit_holds_and_nothing_is_lost(tmp_path_factory, text, limit, tool):
    store = EvidenceStore(tmp_path_factory.getbasetemp())
    short = shorten(text, limit, tool=tool, store=store)
    assert len(short.text) <= limit
    assert short.text == text or (
        short.ref in short.text and store.read(short.ref) == text.encode()
    )


@pytest.mark.parametrize(
    "failure",
    [
        "E       assert 1896 == 1895\n",
        "--- FAIL: TestTotal (0.00s)\n    total_test.go:12: got 1896, want 1895\n",
        "error[E0308]: mismatched types\n --> src/main.rs:4:18\n",
        "  ● total › adds tax\n    Expected: 1895\n    Received: 1896\n",
        "src/a.ts(3,7): error TS2322: Type 'string' is not assignable to type 'number'.\n",
        "java.lang.NullPointerException\n\tat shop.Order.total(Order.java:31)\n",
    ],
)
def test_a_failure_in_the_middle_stays_with_the_verdict(failure):
    text = shorten(f"{NOISE}{failure}{NOISE}done, 1 failed\n", 600).text
    assert failure in text
    assert text.endswith("done, 1 failed\n")


def test_a_pass_never_hides_an_earlier_failure():
    assert "3 failed" in shorten(f"{NOISE}3 failed\n{NOISE}12 passed\n", 300).text


def test_passing_tests_are_left_out_even_with_room():
    output = "".join(f"test_{n} PASSED\n" for n in range(900)) + "\n900 passed\n"
    assert len(shorten(output, 4000).text) < 100


def test_every_file_of_a_search_is_named():
    output = "".join(f"{file}.py:{n}: use(total)\n" for file in "abcde" for n in range(200))
    text = shorten(output, 700, tool="grep").text
    assert all(f"{file}.py:0:" in text for file in "abcde")


def test_a_long_file_keeps_the_focus_and_says_which_lines_are_cut():
    names = [*(f"helper_{n}" for n in range(60)), "refund", *(f"other_{n}" for n in range(60))]
    code = "".join(f"def {name}(x):\n    y = x + 1\n    return y\n\n" for name in names)
    text = shorten(code, 800, tool="read", focus="Fix the refund").text
    assert "def refund(x):\n    y = x + 1\n    return y\n" in text
    cut = sum(int(b) - int(a) + 1 for a, b in re.findall(r"lines (\d+)-(\d+) cut", text))
    assert cut + text.count("\n") - text.count("cut]") == code.count("\n")


def test_a_mark_gives_the_byte_at_which_to_fetch(tmp_path):
    store, output = EvidenceStore(tmp_path), "é" + NOISE
    short = shorten(output, 400, store=store)
    start = int(re.search(r"start=(\d+)", short.text)[1])
    assert short.text.partition("[…")[0] + store.get(short.ref, start=start).content == output


def test_an_error_is_found_inside_one_long_line():
    assert "KeyError" in shorten("a " * 9000 + "KeyError: 'sku'" + " b" * 9000, 1500).text


@pytest.mark.parametrize(("kind", "head", "tail"), [("search", 112, 48), ("read", 252, 108)])
def test_the_cut_of_v10_keeps_seven_tenths_from_the_head(kind, head, tail):
    numbers = [f"{n}\n" for n in range(1000)]
    selection = ShortenedOutput("".join(numbers), kind, None)
    selection.keep_head_and_tail()
    assert selection.known() == ["".join(numbers[:head]), "".join(numbers[-tail:])]


def test_hiding_repeats_still_shows_a_deletion():
    old = [f"line {n} of a file that is long enough\n" for n in range(30)]
    selection = ShortenedOutput("".join(old[:15] + old[16:]), "read", None)
    selection.hide_repeats(["".join(old)])
    assert old[14] + old[16] in selection.text()
    assert selection.text().count("as above") == 2
