import pytest

from ues.context.repository.outline import SECTION_CHARACTERS, outline, split_lines
from ues.context.repository.roles import Role, module_name, role_of

CALLS = "        work(1);\n" * 40


def sections(path, text):
    lines = split_lines(text)
    return [
        (".".join(each.owner.names) if each.owner else "", "".join(lines[each.start : each.end]))
        for each in outline(path, lines)
    ]


@pytest.mark.parametrize(
    ("path", "text", "symbols"),
    [
        ("a.py", f"import x\nclass A:\n    @cache\n    def f():\n{CALLS}", ["", "A", "A.f"]),
        ("a.js", "const f = () => 1\nA.prototype.g = function () {}\n", ["f", "g"]),
        ("a.js", "it('adds up', () => {})\n", ["adds up"]),
        ("a.ts", f"interface I {{}}\nexport class A {{\n f() {{\n{CALLS}}}}}\n", ["I", "A", "A.f"]),
        ("a.tsx", "export const View = () => <a />\n", ["View"]),
        ("a.go", "package a\ntype T struct{}\nfunc (t T) Run() {}\n", ["", "T", "Run"]),
        ("a.rs", f"enum E {{}}\nimpl<T> A<T> {{\n fn f() {{\n{CALLS}}}}}\n", ["E", "A", "A.f"]),
        ("A.java", f"class A {{\n A() {{}}\n void f() {{\n{CALLS}}}}}\n", ["A", "A.A", "A.f"]),
        ("a.md", "# One\n```\n# code\n```\n## Two\n", ["One", "Two"]),
        ("a.rb", "def f\nend\n", [""]),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_sections_are_named_small_and_complete(path, text, symbols):
    found = sections(path, text)
    assert list(dict.fromkeys(symbol for symbol, _ in found)) == symbols
    assert "".join(part for _, part in found) == text
    assert max(len(part) for _, part in found) <= SECTION_CHARACTERS


def test_a_long_file_in_another_script_is_parsed_to_its_end():
    text = "".join(f"def größe{n}():\n    return '日本語日本語'\n" for n in range(2000))
    assert [symbol for symbol, _ in sections("a.py", text)] == [f"größe{n}" for n in range(2000)]


def test_a_comment_goes_with_the_definition_below_it():
    found = sections("a.rs", "fn f() {} // of f\n\n/// Of g.\n#[inline]\nfn g() {}\n")
    assert found == [("f", "fn f() {} // of f\n\n"), ("g", "/// Of g.\n#[inline]\nfn g() {}\n")]


@pytest.mark.parametrize(
    "text", ["f(\n" * 3000 + ")\n" * 3000, "/* a\n" * 50_000], ids=["deep", "open"]
)
def test_text_that_is_hard_to_parse_is_still_cut(text):
    assert "".join(part for _, part in sections("a.js", text)) == text


@pytest.mark.parametrize(
    ("path", "role"),
    [
        ("src/cart.py", Role.SOURCE),
        ("cart/src/lib.rs", Role.SOURCE),
        ("src/main/java/com/example/cart.java", Role.SOURCE),
        ("test_cart.py", Role.TEST),
        ("cart_test.go", Role.TEST),
        ("cart.spec.ts", Role.TEST),
        ("cartTest.java", Role.TEST),
        ("examples/cart/index.js", Role.SAMPLE),
        ("cart.md", Role.TEXT),
    ],
)
def test_a_path_gives_a_role_and_a_module(path, role):
    assert (role_of(path, b""), module_name(path)) == (role, "cart")
