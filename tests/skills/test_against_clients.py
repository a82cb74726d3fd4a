"""Lint and the listing, held to what the real clients send to a scripted model.

Each launch carries a whole catalog of cases, which keeps these tests quick.
"""

import re
import shutil

import pytest

from tests.skills import client_cases as cases
from tests.skills.client_cases import END, START, page
from tests.skills.client_listings import FOLDERS, Launcher
from ues.settings import Project
from ues.skills.catalog import BUNDLED, Catalog
from ues.skills.hosts import HOSTS
from ues.skills.lint.run import lint
from ues.skills.listing import listed_description, listing
from ues.skills.options import LintOptions

# Lint and the listing follow OpenCode 1. These are all the cases that version 2 treats otherwise.
ONLY_IN_OPENCODE_1 = {"manual", "manual-yes", "depth-7"}
ONLY_IN_OPENCODE_2 = {"no-name"}
CODEX_DESCRIPTIONS = ("--disable", "omit_skill_descriptions", "--disable", "plugins")


def findings(folder, host):
    return lint(Catalog.load(folder), Project(folder), LintOptions(hosts=(host,))).findings


def write_cases(repo, folder):
    """Returns the names of the skills' folders."""
    pages = cases.FILES | cases.SYNTAX | cases.NAMES | cases.VALUES | cases.OPTED_OUT
    for name, text in pages.items():
        content = text.replace("NAME", name) if isinstance(text, str) else text
        repo.write(f"{folder}/{name}/SKILL.md", content)
    for name, path in cases.PLACES.items():
        repo.write(f"{folder}/{path}", page(name=name))
    side_file = f"{folder}/explicit-only/agents/openai.yaml"
    repo.write(side_file, "policy:\n  allow_implicit_invocation: false\n")
    (repo.root / folder / "linked-file").mkdir()
    target = repo.write("elsewhere/linked.md", page(name="linked-file"))
    (repo.root / folder / "linked-file/SKILL.md").symlink_to(target)
    target = repo.write(".store/skills/linked-folder/SKILL.md", page(name="linked-folder"))
    (repo.root / folder / "linked-folder").symlink_to(target.parent)
    return {*pages, *cases.PLACES, "linked-file", "linked-folder"}


def our_listing(catalog, host):
    lines = listing(catalog.skills, host).lines
    if host != "codex":
        return {line.skill.folder.name: line.shown for line in lines}
    limit = HOSTS[host].description_chars
    texts = {line.skill.folder.name: listed_description(line.skill, host) for line in lines}
    return {
        n: text if len(text) <= limit else f"{text[: limit - 3]}..." for n, text in texts.items()
    }


def test_a_catalog_of_every_case(real_client, repo):
    host = real_client.client
    names = write_cases(repo, FOLDERS[host])
    for twin in ("twin-1", "twin-2"):
        repo.write(f"{FOLDERS[host]}/{twin}/SKILL.md", page(name="twin"))
    # The bundled skills' front matter has keys of our own, under `metadata`.
    bundled = {skill.name for skill in Catalog.bundled().skills}
    for name in bundled:
        shutil.copytree(BUNDLED / name, repo.root / FOLDERS[host] / name)

    listed = Launcher(real_client, repo.root).listed(*CODEX_DESCRIPTIONS * (host == "codex"))
    twins = [name for name in listed if name.startswith("twin")]
    if real_client.name == "opencode2":
        names -= ONLY_IN_OPENCODE_1 | ONLY_IN_OPENCODE_2
        assert listed.keys() & (ONLY_IN_OPENCODE_1 | ONLY_IN_OPENCODE_2) == ONLY_IN_OPENCODE_2
    names |= bundled
    real = {name: text for name, text in listed.items() if name in names and text}
    for name in ("empty", "utf-16"):  # Claude Code lists their names with a few stray characters
        assert len(real.pop(name, "")) < 10
    ours = our_listing(repo.catalog(), host)
    assert {name: text for name, text in ours.items() if name in names} == real
    assert bundled <= real.keys()

    found = findings(repo.root, host)
    errors = {f.file.parent.name: f.issue for f in found if f.severity == "error"}
    whole = {name for name, text in real.items() if START in text and END in text} | bundled
    assert errors.keys() & names == names - whole - cases.OPTED_OUT.keys()
    if real_client.name != "opencode2":
        assert (errors.get("twin-2") == "duplicate-name") == (len(twins) == 1)
    cut = {name for name, text in real.items() if re.search(r"[xw](…|\.\.\.)$", text)}
    too_long = {f.file.parent.name for f in found if f.issue == "long-description"}
    assert too_long == cut - {"long-first-line"}


def test_the_bundled_skills_use_the_keys_that_the_clients_were_given():
    keys = {key for skill in Catalog.bundled().skills for key in skill.metadata}
    assert {"ues-keywords", "ues-ambiguous-words"} <= keys


@pytest.mark.parametrize(("host", "count", "size"), [("claude", 130, 300), ("codex", 800, 20)])
def test_the_listing_budget(installed_client, repo, host, count, size):
    for number in range(count):
        # The short ones still fit after the first long one has not.
        repo.skill(f"{FOLDERS[host]}/skill-number-{number:03}", "x" * (size if number % 10 else 9))
    options = ("--disable", "plugins") * (host == "codex")
    listed = Launcher(installed_client(host), repo.root).listed(*options)
    real = {name: text for name, text in listed.items() if name.startswith("skill-number")}
    shown = listing(repo.catalog().skills, host)
    ours = {line.skill.name: line.shown for line in shown.lines}
    assert 10 < len(shown.dropped) < count - 10
    # The client's own skills, and the paths that Codex lists, vary a little between machines.
    assert len(ours.items() ^ real.items()) <= 6
    assert "listing-over-budget" in {finding.issue for finding in findings(repo.root, host)}


def write_plugin(repo, name, manifest, folder=".claude-plugin"):
    if manifest is not None:
        content = {"name": name, **manifest} if isinstance(manifest, dict) else manifest
        repo.write(f"{name}/{folder}/plugin.json", content)
    for skill in ("skills/usual", "extra/more"):
        repo.skill(f"{name}/{skill}", f"Marks ({name}/{skill})")


def loaded(sent):
    return set(re.findall(r"Marks \((.+?)\)", sent))


def assert_plugins_agree(repo, plugins, real, errors, *, default_stays):
    """A plugin has an error just if the client loses a skill that its manifest asks for."""
    shipped = {
        skill.folder.relative_to(repo.root).as_posix()
        for skill in repo.catalog().all_skills
        if skill.plugin
    }
    lost = set()
    for name, manifest in plugins.items():
        paths = str(manifest.get("skills", "")) if isinstance(manifest, dict) else ""
        wanted = {f"{name}/extra/more"} if re.search("extra|gone", paths) else set()
        wanted |= {f"{name}/skills/usual"} if default_stays or not wanted else set()
        lost |= set() if wanted <= real else {name}
    assert errors == lost
    sound = tuple(f"{name}/" for name in plugins.keys() - lost)
    assert {path for path in shipped if path.startswith(sound)} == {
        path for path in real if path.startswith(sound)
    }


def plugins_with_errors(repo, host):
    return {f.path.partition("/")[0] for f in findings(repo.root, host) if f.severity == "error"}


def test_plugin_manifests_in_claude_code(installed_client, repo, tmp_path_factory):
    for name, manifest in cases.PLUGINS.items():
        write_plugin(repo, name, manifest)
    write_plugin(repo, "deep", {})
    repo.skill("deep/skills/group/inner", "Marks (deep/inner)")
    folders = [f"--plugin-dir={repo.root / name}" for name in (*cases.PLUGINS, "deep")]
    launcher = Launcher(installed_client("claude"), tmp_path_factory.mktemp("project"))
    real = loaded(launcher.sent(*folders))
    errors = plugins_with_errors(repo, "claude")
    assert ("deep/skills/usual" in real, "deep/inner" in real, "deep" in errors) == (1, 0, 1)
    # `outside` lists the folder of `sound`, which makes UES count that skill as shipped.
    shutil.rmtree(repo.root / "outside")
    assert_plugins_agree(repo, cases.PLUGINS, real, errors - {"deep"}, default_stays=True)


def test_marketplaces_in_claude_code(installed_client, repo, tmp_path_factory):
    launcher = Launcher(installed_client("claude"), tmp_path_factory.mktemp("project"))
    repo.skill("skills/picked", "Marks (picked)")
    repo.skill("skills/left", "Marks (left)")
    for number, manifest in enumerate(cases.MARKETPLACES):
        folder = repo.write(f"m{number}/.claude-plugin/marketplace.json", manifest).parents[1]
        is_taken = launcher.manage("plugin", "marketplace", "add", folder)
        assert is_taken == (f"m{number}" not in plugins_with_errors(repo, "claude")), manifest
        shutil.rmtree(folder)

    for name in cases.ENTRIES:
        write_plugin(repo, name, {} if name.startswith("own-manifest") else None)
    entries = [
        {"name": name, "source": f"./{name}", **keys} for name, keys in cases.ENTRIES.items()
    ]
    entries.append({"name": "root", "source": "./", "skills": ["./skills/picked"], "strict": False})
    manifest = {"name": "market", "owner": {"name": "o"}, "plugins": entries}
    repo.write(".claude-plugin/marketplace.json", manifest)
    assert launcher.manage("plugin", "marketplace", "add", repo.root)
    for entry in entries:
        launcher.manage("plugin", "install", f"{entry['name']}@market")
    real = loaded(launcher.sent())
    errors = [f for f in findings(repo.root, "claude") if f.severity == "error"]
    refused = {entries[error.details["at"][1]]["name"] for error in errors}
    assert_plugins_agree(repo, cases.ENTRIES, real, refused, default_stays=True)
    assert real & {"picked", "left"} == {"picked"}
    assert (repo.roles()["skills/picked"], repo.roles()["skills/left"]) == (
        "shipped",
        "unpublished",
    )


def test_plugin_manifests_in_codex(installed_client, repo, tmp_path_factory):
    for name, manifest in cases.CODEX_PLUGINS.items():
        write_plugin(repo, name, manifest, ".codex-plugin")
    entries = [
        {"name": name, "source": {"source": "local", "path": f"./{name}"}}
        for name in cases.CODEX_PLUGINS
    ]
    repo.write(".agents/plugins/marketplace.json", {"name": "market", "plugins": entries})
    launcher = Launcher(installed_client("codex"), tmp_path_factory.mktemp("project"))
    assert launcher.manage("plugin", "marketplace", "add", repo.root)
    for name in cases.CODEX_PLUGINS:
        launcher.manage("plugin", "add", f"{name}@market")
    real = loaded(launcher.sent("--disable", "omit_skill_descriptions"))
    errors = plugins_with_errors(repo, "codex")
    assert_plugins_agree(repo, cases.CODEX_PLUGINS, real, errors, default_stays=False)


def test_which_commands_claude_code_runs_at_load(installed_client, repo):
    forms = [
        *("Plain !`CMD`", "```md\nAn example: !`CMD`\n```", "`` !`CMD` ``", "<!-- !`CMD` -->"),
        *("```!\nCMD\n```", "````\n```!\nCMD\n```\n````", "`x` !`CMD` `y`", "!`CMD`"),
        *("`!`CMD``", "Wow!`CMD`", "(!`CMD`)", "\\!`CMD`", "! `CMD`", "`a !` and `CMD`"),
        "Use `!` and `CMD`",
    ]
    for number, form in enumerate(forms):
        repo.skill(f"each/skills/s{number}", body=form.replace("CMD", "echo ran"))
    body = "\n\n".join(form.replace("CMD", f"echo ran{n}.") for n, form in enumerate(forms))
    repo.skill(".claude/skills/all", body=body)
    sent = Launcher(installed_client("claude"), repo.root).sent(prompt="/all")
    ran = {f"s{number}" for number in re.findall(r"(?<!echo )ran(\d+)\.", sent)}
    found = findings(repo.root / "each", "claude")
    assert {finding.skill for finding in found if finding.issue == "command-at-load"} == ran
    assert 0 < len(ran) < len(forms)
