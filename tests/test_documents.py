import pytest

from ues.documents import Document
from ues.errors import InputError
from ues.files import read_bytes, write_atomically
from ues.records import Record


class Row(Record):
    max_skills: int


class Table(Record):
    rows: list[Row]


def load(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return Document.load(tmp_path / name)


@pytest.mark.parametrize("name", ["a.json", "a.YAML"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_reads_alike_however_it_was_saved(tmp_path, name, encoding):
    content = '{\r\n  "word": "caf\u00e9"\r\n}\r\n'.encode(encoding)
    assert load(tmp_path, name, content).data == {"word": "caf\u00e9"}


def test_yaml_gives_only_what_json_can_hold(tmp_path):
    data = load(tmp_path, "a.yaml", "[2026-01-02, !!binary aGk=, !!set {b}]").data
    assert data == ["2026-01-02", "aGk=", {"b": None}]


def test_a_file_of_very_many_values_is_not_parsed_again_for_a_line(tmp_path):
    document = load(tmp_path, "a.json", '{"rows": [' + "{}," * 500_000 + "{}]}")
    with pytest.raises(InputError, match=r"a.json: rows\[0\]: the key 'maxSkills' is missing"):
        document.validate(Table)


def test_nesting_is_refused_only_past_the_limit(tmp_path):
    load(tmp_path, "a.json", '{"a": [[1]]}').refuse_deep(3)
    with pytest.raises(InputError, match="past the limit of 3 levels"):
        load(tmp_path, "a.json", '{"a": [[[1]]]}').refuse_deep(3)


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", " \n", "a.json: is empty"),
        ("a.json", '{\n"a": 1,\n}', "a.json:[23]: not valid JSON"),
        ("a.json", '{"a": 1, "a": 2}', "'a' is given twice"),
        ("a.json", b'\n"caf\xe9"', "a.json:2: is not UTF-8"),
        ("a.json", "[" * 100_000, "nested too deeply"),
        ("a.yaml", "a: 1\na: 2", "a.yaml:2: .* 'a' is given twice"),
        ("a.yaml", "a: !!map [b]", "does not suit its tag"),
        ("a.yaml", "a: !!timestamp [b]", "a.yaml:1: not valid YAML: expected a scalar"),
        ("a.yaml", "[" * 101, "past the limit"),
        ("a.yaml", "&a [*a]", "past the limit"),
        ("a.yaml", BOMB, "past the limit"),
    ],
    ids=lambda value: repr(value[:12]),
)
def test_a_bad_file_names_its_place_and_cause(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, name, content)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ('{"maxSkill": 1}', r":3: rows\[1\].maxSkill: unknown key .* \(did you mean 'maxSkills'"),
        ("{}", r":3: rows\[1\]: the key 'maxSkills' is missing"),
        ('{"maxSkills": "x"}', r":3: rows\[1\].maxSkills: should be a valid integer"),
        ("[]", r":3: rows\[1\]: should be an object"),
    ],
)
def test_a_fault_in_the_shape_names_its_line(tmp_path, row, message):
    document = load(tmp_path, "a.json", f'{{"rows": [\n\t{{"maxSkills": 1}},\n\t{row}\n]}}')
    with pytest.raises(InputError, match=message):
        document.validate(Table)


def test_a_file_past_its_limit_is_refused(tmp_path):
    write_atomically(tmp_path / "new" / "big", b"12345")
    assert read_bytes(tmp_path / "new" / "big", limit=5) == b"12345"
    with pytest.raises(InputError, match="larger than the limit"):
        read_bytes(tmp_path / "new" / "big", limit=4)


def test_a_failed_write_leaves_nothing_behind(tmp_path):
    (tmp_path / "taken").mkdir()
    with pytest.raises(InputError, match="cannot be written"):
        write_atomically(tmp_path / "taken", "text")
    assert [path.name for path in tmp_path.iterdir()] == ["taken"]
