import pytest

from ues.models.requirements import ALWAYS_NEEDED, infer_requirements
from ues.models.wording import Topic, Vocabulary, Words


@pytest.mark.parametrize(
    "text", ["debugged", "QUERIES", "migrating", "a root-cause", "data_load", "(db loads)"]
)
def test_words_and_phrases_match_in_any_regular_form(text):
    assert Vocabulary("debug+, query+, migrate+, root cause, data|db load+").occurs_in(Words(text))


@pytest.mark.parametrize("text", ["", "author", "oauth", "cause root", "root causes"])
def test_parts_of_words_and_phrases_do_not_match(text):
    assert not Vocabulary("auth, root cause").occurs_in(Words(text))


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("Post to the LEDGERS", ["ledgers"]),
        ("Port it to C++ from C#", ["c#", "c++"]),
        ("Port it to C", []),
        ("请更新总账数据", ["总 账"]),
        ("Read the journal", []),
        ("The journal, and the other journals", []),
        ("Balance the journal", ["balance", "journal"]),
    ],
)
def test_a_topic_needs_a_keyword_or_two_different_ambiguous_words(text, found):
    topic = Topic("Ledger, C++, C#, 总账,", "journal, balance", inflect=True)
    assert topic.found_in(Words(text)) == found


@pytest.mark.parametrize(
    ("text", "more"),
    [
        ("Rename a variable", set()),
        ("Shrink this Docker image in Visual Studio", set()),
        ("Match the screenshot", {"vision"}),
        ("Click through it with Playwright", {"browser"}),
        ("Find the root cause across the codebase", {"reasoning", "longContext"}),
    ],
)
def test_requirements_follow_from_wording(text, more):
    assert infer_requirements(text).required == ALWAYS_NEEDED | more


def test_capabilities_command(cli):
    shown = cli("capabilities", "Build the responsive Figma frame").json
    assert shown["tags"] == ["vision", "design-source", "responsive"]
    assert (shown["required"]["vision"], shown["required"]["browser"]) == (True, False)
