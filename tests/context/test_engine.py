import json
import shutil
from dataclasses import replace

import pytest

from ues.bundled import FIXTURES
from ues.context.engine import ContextEngine
from ues.context.features import select_features
from ues.context.joining import joined_up
from ues.context.pack_report import report_of
from ues.context.repository.evidence import Evidence, Excerpt, Pointer
from ues.context.repository.search import Repository
from ues.errors import UesError
from ues.json_data import json_data
from ues.models.policy import ModelPolicy, update_policy
from ues.models.policy_location import policy_file

TASK = "Add a cap to percent coupons"


@pytest.fixture
def shop(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENCODE_CONFIG_DIR", str(tmp_path / "config"))
    return shutil.copytree(FIXTURES / "repos" / "shop", tmp_path / "shop")


def size(pack):
    return sum(len(excerpt.text) for excerpt in pack.excerpts)


def test_a_budget_gives_exactly_what_retrieval_ranks(cli, shop):
    shown = cli("context", TASK, shop, "--budget", 3000).json["excerpts"]
    found = Repository(shop).find(TASK, budget=3000).excerpts
    assert [(e["path"], e["startLine"], e["endLine"], e["text"]) for e in shown] == [
        (e.path, e.start_line, e.end_line, e.text) for e in found
    ]
    assert 2500 < sum(len(each["text"]) for each in shown) <= 3000


def test_v10_fills_the_budget_and_v11_does_not(shop):
    v10 = ContextEngine(shop, features=select_features("v10")).pack(TASK)
    assert 7500 < size(v10) <= 8000
    assert (v10.pointers, v10.refs) == ((), {})
    v11 = ContextEngine(shop).pack(TASK)
    assert 0 < size(v11) < size(v10) / 2
    assert "shop/discounts.py" in [excerpt.path for excerpt in v11.excerpts]


def test_a_reference_gives_the_file_as_it_was(shop):
    engine = ContextEngine(shop)
    first = json_data(report_of(engine.pack(TASK)))["excerpts"][0]
    (shop / first["path"]).write_text("changed")
    lines = engine.store.get(first["evidenceRef"]).content.splitlines(keepends=True)
    assert "".join(lines[first["startLine"] - 1 : first["endLine"]]) == first["text"]


def test_declared_files_get_their_bucket_and_secrets_do_not(shop):
    (shop / ".env").write_text("COUPON_CAP=hunter2\n")
    pack = ContextEngine(shop).pack(TASK, declared=["shop/tax.py", ".env"])
    assert {e.path for e in pack.excerpts if e.bucket == "declared"} == {"shop/tax.py"}
    assert [each.path for each in pack.evidence.withheld] == [".env"]
    assert "hunter2" not in json.dumps(json_data(report_of(pack)))


def test_a_smaller_model_gets_less_of_everything(shop):
    task = "Migrate the payment schema"
    packs = [ContextEngine(shop, model=f"m:{n}b").pack(task) for n in (70, 14, 3)]
    for measure in (
        lambda pack: len(pack.tier.rules),
        lambda pack: len(pack.tools),
        lambda pack: pack.budget.total,
    ):
        large, medium, small = map(measure, packs)
        assert large > medium > small
    untiered = ContextEngine(shop, model="m:3b", features=select_features("v11", ["model-tiers"]))
    assert untiered.pack(task).tier.name == "large"


def test_the_model_policy_picks_the_model_or_says_what_is_missing(shop):
    models = ModelPolicy(enabled=True, tiers={"standard": "local/coder:7b"})
    update_policy(lambda _: models, policy_file())
    engine = ContextEngine(shop)
    assert (engine.pack(TASK).model.model, engine.pack(TASK).tier.name) == (
        "local/coder:7b",
        "small",
    )
    assert "vision" in engine.pack("Match this screenshot").model.missing


def test_settings_choose_budget_tier_and_facts(shop):
    (shop / "ues.toml").write_text(
        '[context]\nbudget = 5000\ntier = "medium"\nfacts = ["README.md"]'
    )
    pack = ContextEngine(shop).pack(TASK)
    assert (pack.budget.total, pack.tier.name, list(pack.facts)) == (5000, "medium", ["README.md"])
    (shop / "ues.toml").write_text('[context]\nfacts = ["../outside.md"]')
    with pytest.raises(UesError, match="outside the repository"):
        ContextEngine(shop).pack(TASK)


def test_nothing_is_written_through_a_linked_cache(shop, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (shop / ".ues-cache").symlink_to(tmp_path / "elsewhere")
    assert ContextEngine(shop).pack(TASK).excerpts
    assert list((tmp_path / "elsewhere").iterdir()) == []


def test_the_printed_pack_ends_in_the_task_as_a_request_does(cli, shop):
    text = cli("context", TASK, shop, "--text").out
    assert text.rstrip().endswith(f"# Task (P10)\n{TASK}")
    assert "shop/discounts.py" in text


def test_explain_shows_the_budget_and_the_reasons(cli, shop):
    text = cli("context", "-", shop, "--explain", "--text", stdin=TASK).out
    assert all(word in text for word in ("references", "P20", "Why", "shop/discounts.py:"))
    trace = cli("context", TASK, shop, "--explain").json["trace"]
    assert [(each["name"], each["priority"]) for each in trace["sections"]][:3] == [
        ("tools", "P0"),
        ("rules", "P0"),
        ("facts", "P20"),
    ]


def test_an_empty_folder_gives_an_empty_pack(cli):
    assert cli("context", TASK).json["excerpts"] == []


@pytest.mark.parametrize("arguments", [[" "], [TASK, "nowhere"], [TASK, "--without", "magic"]])
def test_bad_input_is_one_line(cli, arguments):
    finished = cli("context", *arguments)
    assert (finished.code, finished.err.count("\n")) == (2, 1)


def test_long_project_facts_come_out_of_the_same_total(shop):
    (shop / "AGENTS.md").write_text("".join(f"Rule {'x' * (n % 70)} holds.\n" for n in range(900)))
    pack = ContextEngine(shop).pack(TASK, declared=["shop"])
    assert pack.excerpts
    assert "UES_EVIDENCE_REF" in pack.facts["AGENTS.md"]
    assert sum(pack.used.values()) <= pack.budget.total


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_small_holes_are_closed_with_the_files_own_lines(ending):
    lines = [
        f"line {n:02} of a file whose lines are long enough for five to be no stray{ending}"
        for n in range(1, 100)
    ]

    def excerpt(first, last):
        return Excerpt("a.py", first, last, "".join(lines[first - 1 : last]), "tests", 1, (), ())

    inside, outside = (Pointer("a.py", n, n + 1, "", "tests", 0.1) for n in (6, 50))
    found = Evidence((excerpt(9, 14), excerpt(1, 5), excerpt(90, 90)), (inside, outside), ())
    found = replace(found, texts={"a.py": "".join(lines)})
    joined = joined_up(found, 5000)
    assert joined.excerpts == (excerpt(1, 14),)
    assert [pointer.start_line for pointer in joined.pointers] == [90, 50]
    assert joined_up(found, 900).excerpts == found.excerpts[:2]


def test_a_budget_is_filled_even_when_little_matches(shop):
    assert 18_000 <= size(ContextEngine(shop).pack("Raise SCRYPT_COST", budget=20_000)) <= 20_000


def test_a_small_whole_file_and_the_best_test_are_packed_and_not_pointed_at(tmp_path):
    (tmp_path / "pay.py").write_text("def refund(amount):\n    return round(amount)\n")
    (tmp_path / "shop.py").write_text("def refund_order(order):\n    return refund(order)\n")
    (tmp_path / "test_pay.py").write_text("from pay import refund\n\nassert refund(1.5) == 2\n")
    pack = ContextEngine(tmp_path).pack("refund and refund_order give the wrong amount")
    assert {each.path for each in pack.excerpts} == {"pay.py", "shop.py", "test_pay.py"}


def test_a_file_that_changes_during_a_pack_is_quoted_and_stored_as_one_version(shop, monkeypatch):
    file, find = shop / "shop" / "discounts.py", Repository.find
    before = file.read_text()

    def find_then_edit(*arguments, **options):
        found = find(*arguments, **options)
        file.write_text("# moved\n" * 99)
        return found

    monkeypatch.setattr(Repository, "find", find_then_edit)
    engine = ContextEngine(shop)
    pack = engine.pack(TASK)
    assert engine.store.read(pack.refs["shop/discounts.py"]).decode() == before
    assert not any("# moved" in each.text for each in pack.excerpts)
