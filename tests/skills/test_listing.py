from ues.skills.listing import listing
from ues.skills.skill import Skill

LONG = [Skill(f"s{index}", "word " * 200 + "end") for index in range(10)]


def test_each_host_lists_what_it_reads():
    skills = [
        Skill("minutes", "Lists\ntasks.", "After a call."),
        Skill("deploy", "Ships.", invocable=False),
        Skill("mute"),
    ]
    assert listing(skills).text == "- minutes: Lists tasks. After a call."
    assert listing(skills, "codex").text == "- minutes: Lists tasks."
    assert listing(skills, "opencode").text == "- minutes: Lists tasks.\n- deploy: Ships."


def test_claude_code_drops_whole_descriptions_and_keeps_every_name():
    shown = listing(LONG)
    assert (shown.dropped, shown.cut) == (LONG[7:], [])
    assert len(shown.text) <= 8000
    assert shown.text.endswith("\n- s9")


def test_codex_shrinks_descriptions_and_then_drops_them():
    shown = listing([Skill("short", "Fits."), *LONG], "codex")
    assert (shown.dropped, shown.cut) == ([], LONG)
    assert 7980 < len(shown.text) <= 8000
    assert listing(LONG, "codex", budget=50).dropped == LONG


def test_opencode_has_no_budget():
    assert listing(LONG * 10, "opencode").fits
