"""Lint tells a sound catalog from a flawed one."""

from ues.evals.scenario import Scenario
from ues.settings import Project
from ues.skills.catalog import Catalog
from ues.skills.lint.run import lint

FLAWED = {
    "sound": "name: sound\ndescription: Converts recipes between metric and imperial units.\n---\n",
    "misnamed": "name: other\ndescription: Books meeting rooms.\n---\n",
    "mute": "name: mute\n---\n",
    "cut": "name: cut\ndescription: Posts release notes to #launch on each tag.\n---\n",
    "heavy": "name: heavy\ndescription: Drafts contracts.\n---\n" + "A long clause. " * 1400,
    "minutes": "name: minutes\ndescription: Lists tasks and owners from meeting notes.\n---\n",
    "todos": "name: todos\ndescription: Lists tasks and owners from call notes.\n---\n",
}


def catalog_quality(scenario: Scenario) -> None:
    project = Project(scenario.workspace)
    scenario.check(not lint(Catalog.find(project), project).valid, "no skills is not valid")

    for name, text in FLAWED.items():
        folder = scenario.workspace / "skills" / name
        folder.mkdir(parents=True)
        (folder / "SKILL.md").write_text(f"---\n{text}", encoding="utf-8")
    report = lint(Catalog.find(project), project)
    scenario.equal(
        [(finding.skill, finding.issue) for finding in report.findings],
        [
            ("cut", "description-cut"),
            ("heavy", "large-entrypoint"),
            ("misnamed", "frontmatter-name-mismatch"),
            ("mute", "missing-description"),
            ("todos", "description-collision"),
        ],
        "each flaw is found in its skill, and none in the sound one",
    )
    scenario.check(not report.valid, "a catalog with errors is not valid")

    bundled = lint(Catalog.bundled(), project)
    flaws = [finding for finding in bundled.findings if finding.severity != "note"]
    scenario.equal(
        [(finding.skill, finding.issue) for finding in flaws],
        [],
        "the bundled skills have no error and no warning",
    )
