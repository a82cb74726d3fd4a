"""Files as people save them, and files that are wrong."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ues.errors import InputError

GOOD = {"id": "a", "prompt": "p", "include": ["minutes"]}
TABLE = "id,prompt,include\na,p,minutes\nb,q,calendar\n"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + TABLE.replace("\n", "\r\n"),
        TABLE.replace("\n", "\r"),
        TABLE.replace("minutes", "MINUTES"),
        TABLE.replace(",", ";"),
        TABLE.replace(",", "\t"),
        TABLE.replace(",", " , "),
        "Trigger cases, March\n\n" + TABLE,
        TABLE.replace("\na", "\n\n,,\na"),
        TABLE.replace("\n", ",,\n"),
        TABLE.replace("id,prompt,include", '"ID","Prompt","INCLUDE"'),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(repo, text):
    cases = repo.read("cases.csv", text)
    assert [(case.id, case.prompt, *case.include) for case in cases] == [
        ("a", "p", "minutes"),
        ("b", "q", "calendar"),
    ]


@pytest.mark.parametrize(
    ("name", "content", "complaint"),
    [
        ("c.json", '{"cases": [\n{"id": 1,]}', r"c.json:2: not valid JSON"),
        ("c.json", "", "is empty"),
        ("c.json", {"cases": []}, "has no cases"),
        ("c.json", {"cases": [GOOD, GOOD]}, r"cases\[1\]: duplicate id 'a', first used on line 3"),
        ("c.json", {"cases": [GOOD | {"exlude": []}]}, "'exlude' .did you mean 'exclude'"),
        ("c.json", {"cases": [{"prompt": "p", "inclde": ["x"]}]}, "did you mean 'include'"),
        ("c.json", {"cases": [GOOD], "maxSkill": 2}, "did you mean 'maxSkills'"),
        ("c.json", {"cases": [GOOD], "maxSkills": 0}, "maxSkills: should be a whole number"),
        ("c.json", {"cases": [GOOD], "version": 3}, "a newer version than this UES"),
        ("c.json", {"cases": [GOOD], "version": "two"}, "reads versions 1 to 2"),
        ("c.json", {"cases": [GOOD], "scenarios": []}, "has both"),
        ("c.json", {"cases": [GOOD | {"include": [1]}]}, "should name skills"),
        ("c.json", {"cases": [GOOD | {"prompt": " "}]}, "the prompt is empty"),
        ("c.json", {"cases": [GOOD | {"prompt": "x" * 100_001}]}, "past the limit"),
        ("c.json", {"cases": [GOOD, "text"]}, "should be an object"),
        ("c.json", {"name": "package", "private": True}, r"map its fields under \[\[cases"),
        ("c.json", "7", "has no prompts and labels"),
        ("c.yaml", "- prompt: Note: this\n  include: x", r"c.yaml:1: not valid YAML"),
        ("c.yaml", "- prompt: 12\n  include: minutes", "should be text, not 12; quote it"),
        ("c.yaml", "- prompt: fix bug #12\n  include: minutes", r"c.yaml:1.*cut at ' #'"),
        ("c.jsonl", '{"prompt": "p", "include": "x"}\n{"prompt"\n', r"c.jsonl:2: not valid JSON"),
        ("c.csv", "prompt,include\na, b,minutes\n", r"c.csv:2: 'minutes' is under no heading"),
        ("c.csv", 'prompt,include\n"a,minutes\nb,minutes\n', r"c.csv:2: not valid CSV"),
        ("c.csv", "prompt,include,Include\na,b,c\n", "given twice"),
        ("c.csv", "prompt," + ",".join(map(str, range(200))), "limit of 200 columns"),
        ("c.csv", "a,minutes\n", "has no header row"),
        ("c.csv", "prompt,include\ncafé,minutes\n".encode("cp1252"), "is not UTF-8"),
    ],
)
def test_a_faulty_file_gets_one_line(repo, name, content, complaint):
    with pytest.raises(InputError, match=complaint):
        repo.read(name, content)


def test_a_hash_that_yaml_keeps_is_no_fault(repo):
    text = '- prompt: "fix bug #12"  # why\n  include: minutes\n- prompt: in C#\n  include: minutes'
    assert [case.prompt for case in repo.read("c.yaml", text)] == ["fix bug #12", "in C#"]


def test_in_another_tools_shape_a_fault_spoils_one_case(repo):
    cases = repo.read(
        "minutes.json",
        [
            {"query": repo.MINUTES, "should_trigger": True},
            {"query": repo.MINUTES, "should_trigger": True},
            {"query": "b", "should_trigger": "maybe"},
            {"query": "c"},
        ],
    )
    assert [case.judge().status for case in cases] == ["passed", "passed", "error", "error"]
    assert len({case.id for case in cases}) == 4


def test_a_made_up_id_stays_when_cases_are_added(repo):
    old = {"prompt": "List the to-dos", "include": ["minutes"]}
    [before] = repo.read("c.json", [old])
    _, after = repo.read("c.json", [old | {"prompt": "List the to-dos again"}, old])
    assert before.id == after.id
    assert before.id.startswith("list-the-to-dos-")


def test_a_case_knows_its_line(repo):
    table = repo.read("c.csv", 'Title\nprompt,include\n"two\nlines",minutes\n\nb,minutes\n')
    assert [case.line() for case in table] == [3, 6]


KEYS = st.sampled_from(
    [
        *("cases", "scenarios", "queries", "stimuli", "tests", "routing", "version", "prompts"),
        *("prompt", "query", "q", "id", "skill", "split", "vars", "assert", "type", "value"),
        *("include", "exclude", "expect", "should_trigger", "expected_skill", "graders"),
        *("should_not_trigger", "expected", "any_of", "input", "turns", "minutes", "negative"),
    ]
)
JSON = st.recursive(
    st.sampled_from([None, True, 0, 1.5, "", "minutes", "*", "skill-used", "file://x", "\ud800"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=12,
)


@settings(max_examples=300, suppress_health_check=list(HealthCheck))
@given(entry=st.dictionaries(KEYS, JSON, max_size=3), top=st.dictionaries(KEYS, JSON), key=KEYS)
def test_any_json_is_cases_or_one_clear_error(repo, entry, top, key):
    try:
        cases = repo.read("minutes.json", top | {key: [{"prompt": "p"} | entry]})
    except InputError as error:
        complaint = str(error)
    else:
        complaint = ""
        assert all(case.digest() and case.judge().status for case in cases)
    assert "\n" not in complaint
