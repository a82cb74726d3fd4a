import unicodedata

import pytest

from ues.routing.task_policy import Signals, task_policy


@pytest.mark.parametrize(
    ("text", "score", "risk", "mode", "profile", "tier"),
    [
        ("Rename a local variable", 0, "low", "inline", "fast", "light"),
        ("Fix the parser", 1, "low", "inline", "fast", "light"),
        ("Document the OpenAPI file", 2, "low", "standard", "standard", "standard"),
        ("Fix the OpenAPI file", 3, "medium", "standard", "standard", "standard"),
        ("Rotate the credentials", 2, "high", "standard", "deep", "heavy"),
        ("Tidy the labels. Risk: HIGH", 2, "high", "standard", "deep", "heavy"),
        ("Tidy imports in the whole repo", 2, "low", "long-horizon", "deep", "heavy"),
        ("Write a data migration", 6, "high", "long-horizon", "deep", "heavy"),
        ("word " * 51, 1, "low", "inline", "fast", "light"),
        ("word " * 141, 2, "low", "standard", "standard", "standard"),
    ],
)
def test_score_sets_risk_mode_and_profile(text, score, risk, mode, profile, tier):
    policy = task_policy(text)
    assert (policy.score, policy.risk, policy.mode) == (score, risk, mode)
    assert (policy.profile.name, policy.model_tier) == (profile, tier)


@pytest.mark.parametrize(
    "text",
    [
        "Show the author of each post",
        "Export the scenarios",
        "Add a prefix and a suffix to the fixture",
        "Thank the secretary for the reproduction",
        "Add visual regression stories",
        "Make the reaction picker wider",
    ],
)
def test_keywords_do_not_match_inside_words_or_in_another_sense(text):
    policy = task_policy(text)
    assert (policy.score, policy.domains) == (0, ())


@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_vietnamese_in_either_unicode_form(form):
    policy = task_policy(unicodedata.normalize(form, "Sửa lỗi THANH TOÁN"))
    assert policy.signals == Signals(debugging=True, high_risk=True)
    assert policy.domains == ("payment",)


def test_facts_about_the_repository_add_up():
    policy = task_policy("Tidy", changed_files=13, repository_files=1_501, monorepo=True)
    assert (policy.score, policy.mode, policy.context_budget) == (4, "long-horizon", 48_000)
    assert task_policy("Tidy", changed_files=5, repository_files=1_500).score == 0


def test_a_plans_critical_risk_is_high():
    policy = task_policy("Tidy", risk="critical")
    assert (policy.risk, policy.max_attempts) == ("high", 2)


def test_visual_and_browser_signals():
    assert task_policy("Take screenshots with Playwright").signals == Signals(
        visual=True, browser=True
    )
    assert task_policy("Open it in Visual Studio").signals == Signals()


def test_a_framework_on_react_hides_react():
    assert task_policy("A React Native list").domains == ("react-native",)


def test_command_joins_its_words_and_prints_the_originals_shape(cli):
    shown = cli("task-policy", "fix", "the", "auth_token", "refresh").json
    assert shown["schemaVersion"] == 4
    assert (shown["executionProfile"], shown["contextBudget"]) == ("deep", 48_000)
    assert shown["domains"] == ["auth-security"]
    assert shown["requirePlanCheck"]
    assert shown["profile"]["verification"] == "targeted+integration"


def test_command_refuses_an_empty_task(cli):
    finished = cli("task-policy", " ")
    assert (finished.code, finished.err) == (2, "error: TEXT is empty: describe the task\n")


@pytest.mark.parametrize(
    ("text", "domains"),
    [
        ("The Android build", ()),
        ("The Gradle build for Android", ("react-native",)),
        ("The Android build of the Flutter app", ()),
        ("A response schema", ("api-contract",)),
        ("A response schema, and the table's schema", ("api-contract", "database")),
        ("Payment authorization", ("payment",)),
    ],
)
def test_a_word_of_two_domains_goes_by_its_neighbours(text, domains):
    assert task_policy(text).domains == domains
