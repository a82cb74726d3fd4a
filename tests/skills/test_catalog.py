"""Finding a catalog in the layouts that real repositories have."""

import pytest

from ues.errors import InputError, UesError
from ues.skills import walk
from ues.skills.catalog import Catalog
from ues.skills.skill import Skill


def names(catalog):
    return sorted(skill.id for skill in catalog.skills)


def two_plugins(repo):
    for edition in ("cloud", "local"):
        repo.plugin(f"plugins/{edition}", edition)
        repo.skill(f"plugins/{edition}/skills/deploy")
        repo.skill(f"plugins/{edition}/skills/{edition}-logs")


def test_skills_are_found_anywhere(repo):
    for folder in ("a", "skills/b", "skills/group/c", "global-config/skills/d"):
        repo.skill(folder)
    assert names(repo.catalog()) == ["a", "b", "c", "d"]
    assert repo.issues() == []


def test_load_takes_a_repository_a_folder_of_skills_or_one_skill(repo):
    file = repo.skill("skills/docs")
    for path in (repo.root, str(repo.root / "skills"), file.parent, file):
        assert names(Catalog.load(path)) == ["docs"]
    assert names(Catalog.load(repo.root, file.parent)) == ["docs"]
    with pytest.raises(InputError, match="no such folder"):
        Catalog.load(repo.root / "absent")


def test_what_is_left_out_is_counted_with_its_reason(repo):
    repo.skill("skills/real")
    for folder in ("cmd/testdata/a", "x/fixtures/skills/b", "tests/c", "docs/drafts/d", "template"):
        repo.skill(folder, name="Broken")
    repo.skill("node_modules/package/skills/e")
    repo.skill("vendor/f")
    catalog = repo.catalog()
    assert names(catalog) == ["real"]
    assert catalog.describe() == (
        "1 skill; left out: fixture (3), vendored code (2), documentation (1), template (1)"
    )
    assert repo.issues() == []


@pytest.mark.parametrize(
    "folder",
    ["skills/docs", "skills/fixtures", "skills/template", "skills/tests", "docs", "mail-templates"],
)
def test_a_skill_is_never_judged_by_its_own_name(repo, folder):
    repo.skill(folder)
    assert repo.roles() == {folder: "shipped"}


def test_files_of_fixtures_are_not_offered_as_case_files(repo):
    own = repo.write("tests/cases/Triggers.JSON", "[]")
    repo.write("tests/fixtures/triggers.json", "[]")
    assert repo.catalog().files(".json") == [own]


def test_unpublished_skills_are_linted_and_can_be_kept_from_routing(repo):
    repo.skill("skills/minutes")
    repo.skill("skills/later", name="wrong")
    entry = {"name": "notes", "source": "./", "skills": ["./skills/minutes"]}
    repo.write(
        ".claude-plugin/marketplace.json", {"name": "m", "owner": {"name": "o"}, "plugins": [entry]}
    )
    assert repo.roles() == {"skills/minutes": "shipped", "skills/later": "unpublished"}
    assert [names(group) for group in repo.catalog().groups.values()] == [
        ["notes:minutes", "wrong"]
    ]
    repo.write("ues.toml", "[skills]\nunpublished = false\n")
    assert names(repo.catalog()) == ["notes:minutes"]
    assert repo.issues() == [("frontmatter-name-mismatch", "warning")]


def test_bundles_that_overlap_count_a_path_once(repo):
    for name in "abc":
        repo.skill(f"skills/{name}")
    bundles = {"one": "ab", "two": "b", "three": "c"}
    entries = [
        {"name": name, "source": "./", "skills": [f"./skills/{skill}" for skill in skills]}
        for name, skills in bundles.items()
    ]
    repo.write(".claude-plugin/marketplace.json", {"plugins": entries})
    catalog = repo.catalog()
    assert [names(group) for group in catalog.groups.values()] == [["one:a", "one:b"], ["three:c"]]
    assert catalog.resolve("two:b").id == "one:b"


def test_maintainers_skills_and_previews_are_no_rivals(repo):
    for folder in ("skills/a", ".github/skills/release", ".claude/skills/triage", "preview/a"):
        repo.skill(folder)
    catalog = repo.catalog()
    assert len(catalog.all_skills) == 4
    assert names(catalog.rivals(catalog.resolve("a"))) == ["a"]
    assert names(catalog.rivals(catalog.resolve("triage"))) == ["release", "triage"]
    assert catalog.resolve("a", near=repo.root / "preview/cases.json").role == "shipped"
    assert repo.issues() == []


def test_a_hosts_folder_is_the_product_when_there_is_no_other(repo):
    repo.skill(".claude/skills/a")
    repo.skill("examples/b")
    assert repo.roles() == {".claude/skills/a": "shipped", "examples/b": "staged"}


def test_names_and_rivals_are_per_plugin(repo):
    two_plugins(repo)
    catalog = repo.catalog()
    deploy = catalog.resolve("deploy", near=repo.root / "plugins/local/evals/cases.json")
    assert deploy.id == "local:deploy"
    assert names(catalog.rivals(deploy)) == ["local:deploy", "local:local-logs"]
    assert catalog.rivals(deploy) is catalog.rivals(catalog.resolve("local-logs"))
    assert catalog.resolve("cloud:deploy").plugin == "cloud"
    assert catalog.resolve("cloud:local-logs") is None
    assert repo.issues() == []


@pytest.mark.parametrize("join", ['"cloud", "local"', '"*"'])
def test_joined_plugins_compete(repo, join):
    two_plugins(repo)
    repo.write("ues.toml", f"[skills]\njoin = [[{join}]]\n")
    assert len(repo.catalog().groups) == 1
    assert repo.catalog().resolve("local:deploy")
    assert repo.issues() == [("duplicate-name", "error")]


def test_a_plugin_may_ship_a_copy_for_each_host(repo):
    repo.plugin(".", "notes")
    repo.write(".codex-plugin/plugin.json", {"name": "notes", "skills": "./with-codex/skills"})
    repo.skill("skills/a")
    repo.skill("with-codex/skills/a")
    assert repo.roles() == {"skills/a": "shipped", "with-codex/skills/a": "copy"}
    assert repo.issues() == []


def test_joining_an_unknown_plugin_is_refused(repo):
    two_plugins(repo)
    repo.write("ues.toml", '[skills]\njoin = [["cloud", "locl"]]\n')
    with pytest.raises(UesError, match="did you mean 'local'"):
        repo.catalog()


def test_a_skill_inside_another_is_part_of_it(repo):
    repo.skill("skills/parent")
    repo.skill("skills/parent/child")
    repo.write("skills/parent/chapter/SKILL.md", "# Chapter\n")
    catalog = repo.catalog()
    assert names(catalog) == ["parent"]
    assert names(catalog.rivals(catalog.resolve("child"))) == ["child", "parent"]
    assert repo.issues() == []
    repo.write("ues.toml", "[skills]\nnested = true\n")
    assert names(repo.catalog()) == ["child", "parent"]


def test_stubs_give_one_entry_a_name_and_a_warning_when_they_differ(repo):
    real = repo.skill("skills/a", "Builds it.")
    repo.skill(".agents/skills/a", "Points to it.")
    repo.skill("skills/b")
    repo.skill(".agents/skills/b")
    assert repo.catalog().resolve("a").file == real
    assert names(repo.catalog()) == ["a", "b"]
    assert repo.issues() == [("copies-differ", "warning")]


@pytest.mark.parametrize(
    ("folder", "severity"),
    [("skills", "warning"), (".claude/skills", "error"), ("plugin/skills", "error")],
)
def test_no_frontmatter_is_an_error_only_where_a_host_loads_it(repo, folder, severity):
    repo.plugin("plugin", "notes")
    repo.skill("skills/good")
    repo.write(f"{folder}/old/SKILL.md", "Retired.\n")
    assert repo.issues() == [("missing-frontmatter", severity)]


def test_each_real_path_is_visited_once(repo):
    real = repo.skill("skills/a")
    repo.write("skills/old/SKILL.md", "Retired.\n")
    for link, target in {"plugins/all": "..", ".agents/skills": "../skills"}.items():
        (repo.root / link).parent.mkdir()
        (repo.root / link).symlink_to(target)
    assert repo.catalog().resolve("a").file == real
    assert len(repo.catalog().all_skills) == 2
    assert repo.issues() == [("missing-frontmatter", "error")]  # the link makes a host load it


def test_a_linked_skill_outside_the_root_is_followed(repo):
    real = repo.skill("elsewhere/a")
    (repo.root / "project/.claude/skills").mkdir(parents=True)
    (repo.root / "project/.claude/skills/a").symlink_to(real.parent)
    (repo.root / "project/data").symlink_to(repo.skill("data/b").parent.parent)
    assert [skill.file for skill in Catalog.load(repo.root / "project").skills] == [real]


def test_a_skill_at_the_root_may_have_any_name_and_is_no_parent(repo):
    repo.skill(".", name="overview")
    repo.skill("billing")
    assert names(repo.catalog()) == ["billing", "overview"]
    assert repo.issues() == []


def test_settings_choose_and_exclude_folders(repo):
    for folder in ("skills/a", "skills/old-b", "other/c"):
        repo.skill(folder)
    repo.write("ues.toml", '[skills]\npaths = ["skills"]\nexclude = ["skills/old-*"]\n')
    assert repo.catalog().describe() == "1 skill; left out: excluded in the settings (1)"


def test_the_install_prefix_is_optional():
    catalog = Catalog([Skill("minutes"), Skill("ues-calendar")])
    assert catalog.resolve("ues-minutes").name == "minutes"
    assert catalog.resolve("calendar").name == "ues-calendar"
    assert catalog.resolve("rooms") is None
    assert catalog.rivals(catalog.skills[0]) is catalog


def test_a_walk_has_a_limit(repo, monkeypatch):
    repo.skill("skills/a")
    monkeypatch.setattr(walk, "MAX_ENTRIES", 2)
    with pytest.raises(InputError, match="more than 2 files"):
        repo.catalog()


def test_exclude_reads_odd_patterns_as_git_does(repo):
    for folder in ("skills/a", "skills/b", "old/c"):
        repo.skill(folder)
    patterns = ["!", "x\\", "[z-y]", "old/", "!old/c", "skills/*", "!skills/a"]
    repo.write("ues.toml", f"[skills]\nexclude = {patterns}".replace("\\\\", "\\"))
    assert [skill.name for skill in repo.catalog().all_skills] == ["a"]
