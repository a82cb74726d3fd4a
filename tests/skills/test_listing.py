from ues.skills.listing import listing
from ues.skills.skill import Skill

LONG = [Skill(f"s{index}", "word " * 200 + "end") for index in range(30)]


def test_each_host_lists_what_it_reads():
    skills = [
        Skill("minutes", "Lists\ntasks.", "After a call."),
        Skill("deploy", "Ships.", invocable=False),
        Skill("mute"),
    ]
    assert listing(skills).text == "- minutes: Lists tasks. - After a call."
    assert listing(skills, "codex").text == "- minutes"
    assert listing(skills, "opencode").text == "- minutes: Lists tasks.\n- deploy: Ships."


def test_claude_code_drops_whole_descriptions_and_keeps_every_name():
    shown = listing(LONG)
    assert (shown.dropped, shown.cut) == (LONG[23:], [])
    assert len(shown.text) <= shown.budget < 30_000
    assert shown.text.endswith("\n- s29")


def test_codex_leaves_out_the_skills_that_do_not_fit():
    assert listing(LONG, "codex").fits
    shown = listing(LONG, "codex", budget=70)
    assert (shown.text, shown.dropped) == ("- s0\n- s1", LONG[2:])


def test_opencode_has_no_budget():
    assert listing(LONG * 10, "opencode").fits
