"""The commands and the plugin, each in a process of its own."""

import json
import sys

import pytest

from ues import bundled
from ues.browser.capability import capability

SHOP = bundled.FIXTURES / "pages" / "shop.html"


@pytest.fixture(scope="module", autouse=True)
def _has_browser(require, tmp_path_factory):
    browser = capability(tmp_path_factory.mktemp("empty"))["browser"]
    require(browser["available"], browser["reason"])


def test_draft_accept_verify_and_inspect(cli, tmp_path):
    assert cli("visual", "spec", "spec.json", "--from", SHOP, "--width", 400).json["valid"]
    assert cli("visual", "spec", "spec.json", "--from", SHOP).code == 2
    verify = ("visual", "verify", "spec.json")
    assert cli(*verify, SHOP, "--baseline", "shop.png", "--ues-update").code == 0
    failed = cli(*verify, f"{SHOP}?recoloured", "--baseline", "shop.png")
    assert failed.code == 1
    assert failed.json["layers"] == {
        "semantics": "PASS",
        "geometry": "PASS",
        "pixels": "FAIL",
        "interaction": None,
        "layout": None,
    }
    assert failed.json["screenshots"][0]["regions"][0]["elements"] == ["save"]

    inspected = cli("browser", "inspect", SHOP, "--width", 400)
    assert inspected.json["security"] == {"pageContentIsInstruction": False}
    assert (tmp_path / inspected.json["screenshot"]).is_file()
    (tmp_path / "boxes.json").write_text(inspected.out)
    assert cli("visual", "geometry", "spec.json", "boxes.json").json["passed"] == 6


def test_a_screenshot_stays_in_the_project(cli):
    done = cli("browser", "inspect", SHOP, "--screenshot", "../shot.png")
    assert (done.code, "inside the project" in done.err) == (2, True)


def test_declaring_playwright_does_not_make_it_available(cli, tmp_path):
    packages = {"@playwright/test": "1", "@storybook/react": "9"}
    (tmp_path / "package.json").write_text(json.dumps({"devDependencies": packages}))
    (tmp_path / "ues.toml").write_text('[browser]\nexecutable = "no-such-browser"')
    found = cli("browser", "capability").json
    assert found["playwright"] == {
        "packageDeclared": True,
        "localBinary": False,
        "available": False,
    }
    assert found["storybook"] == {"declared": True, "configPresent": False}
    assert (found["browser"]["available"], "no-such-browser" in found["browser"]["reason"]) == (
        False,
        True,
    )


def test_the_plan(cli):
    plan = cli("browser", "plan", "http://localhost:3000", "--target", "Basket").json
    assert plan["steps"][1] == {
        "kind": "targeted-accessibility-snapshot",
        "target": "Basket",
        "maxChars": 6000,
    }
    assert not any(plan["security"].values())


def test_the_browser_suite_passes_in_an_empty_folder(pytester):
    pytester.runpytest_subprocess("--ues-suite", "browser").assert_outcomes(passed=13)
    assert not {".ues-cache", "baselines"} & {path.name for path in pytester.path.iterdir()}


@pytest.mark.parametrize("order", [("ues", "playwright"), ("playwright", "ues")])
def test_the_page_fixture_finds_a_browser_in_either_loading_order(pytester, monkeypatch, order):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    pytester.makepyfile(
        test_ui="""
        def test_tea(page, ues_visual):
            page.set_content("Tea")
            ues_visual.assert_matches(page)"""
    )
    plugins = [f"-p{name}" for name in order]
    pytester.runpytest_subprocess(*plugins, "--ues-update").assert_outcomes(passed=1)
    assert list(pytester.path.glob(f"baselines/screenshots/chromium-{sys.platform}/*/*/1.png"))


@pytest.mark.parametrize(
    ("arguments", "environment", "advice"),
    [
        (["-p", "no:playwright"], {}, "[browser]"),
        ([], {"PATH": "", "PLAYWRIGHT_BROWSERS_PATH": "none"}, "playwright install chromium"),
    ],
)
def test_with_no_browser_the_suite_fails_with_the_install_command(
    pytester, monkeypatch, arguments, environment, advice
):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    done = pytester.runpytest_subprocess("--ues-suite", "browser", "-x", *arguments)
    done.assert_outcomes(errors=1)
    assert advice in done.stdout.str()
