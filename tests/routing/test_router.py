import pytest

from ues import Catalog, Router, UesError
from ues.settings import Project
from ues.skills.skill import Skill

RECAP = Skill("recap", "Summarize a finished meeting: its decisions, owners and action items.")
AGENDA = Skill("agenda", "Plan the topics, timing and owners of an upcoming meeting.")
RELEASE = Skill("release", "Publish a release to production.", invocable=False)
CATALOG = Catalog([RECAP, AGENDA, RELEASE])
PROMPT = "summarize the meeting with its decisions and owners"


def test_an_explanation_names_the_rank_the_rival_and_the_words():
    route = Router(CATALOG).route(PROMPT)
    why = route.explain("ues-agenda")
    assert route.skills == ["recap"]
    assert [entry.name for entry in route.ranked] == ["recap", "agenda"]
    assert (why.skill, why.fired, why.rank, why.rival) == ("agenda", False, 2, "recap")
    assert set(why.words) == {"meeting", "owners"}
    assert set(why.rival_words[:2]) == {"summarize", "decisions"}
    assert why.score < why.needed < why.rival_score
    assert not why.close
    assert str(why).startswith("agenda did not fire: rank 2, scored ")
    assert "recap won with" in str(why)
    assert route.explain("recap").rival is None


def test_a_close_call_is_marked():
    why = Router(CATALOG).route("the agenda of the conference").explain("agenda")
    assert 0.85 <= why.score / why.needed <= 1.15
    assert "(close call)" in str(why)


def test_a_skill_with_nothing_in_common_has_no_rank():
    route = Router(CATALOG).route("bake bread")
    assert (route.skills, route.ranked) == ([], [])
    assert route.explain("recap").rank is None
    assert "no word in common" in str(route.explain("recap"))


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("/agenda", ["agenda"]),
        ("  /ues-agenda for Monday", ["agenda"]),
        ("$agenda", ["agenda"]),
        ("/loop /team:agenda --weekly", ["agenda"]),
        ("/release 1.2", ["release"]),
        (f"/agenda {PROMPT}", ["agenda", "recap"]),
        ("/release/notes.txt is missing", []),
        ("look in /release", []),
        ("/unknown", []),
    ],
)
def test_a_prompt_may_call_a_skill_by_name(prompt, expected):
    assert Router(CATALOG).route(prompt).skills == expected


def test_a_skill_that_hosts_do_not_list_never_matches():
    router = Router(Catalog([RELEASE, Skill("publish-release")]))
    route = router.route("publish a release to production")
    assert route.skills == []
    assert "only people may call it" in str(route.explain("release"))


def test_the_limit_cuts_the_weakest_and_says_so():
    prompt = f"{PROMPT}, and plan the timing"
    assert Router(CATALOG).route(prompt).skills == ["recap", "agenda"]
    route = Router(CATALOG).route(prompt, max_skills=1)
    assert route.skills == ["recap"]
    assert route.explain("agenda").reason == "the limit of 1 was reached"
    with pytest.raises(UesError, match="at least 1"):
        Router(CATALOG).route(prompt, max_skills=0)


def test_the_policy_adds_and_replaces_and_says_why():
    metadata = {"ues-companions": "agenda", "ues-replaces": "recap"}
    board = Skill("board", RECAP.description, metadata=metadata)
    route = Router(Catalog([RECAP, AGENDA, board])).route(PROMPT)
    assert route.skills == ["board", "agenda"]
    assert "board replaces it" in str(route.explain("recap"))
    assert "companion of board" in str(route.explain("agenda"))


def test_a_name_that_two_plugins_share_gets_its_plugin():
    skills = [
        Skill("notes", RECAP.description, plugin="after"),
        Skill("notes", AGENDA.description, plugin="before"),
    ]
    router = Router(Catalog(skills))
    assert router.route(PROMPT).skills == ["after:notes"]
    assert router.route("/before:notes").skills == ["before:notes"]


def test_mistakes_get_a_suggestion():
    with pytest.raises(UesError, match="did you mean 'semantic'"):
        Router(CATALOG, "semantik")
    with pytest.raises(UesError, match="did you mean 'agenda'"):
        Router(CATALOG).route(PROMPT).explain("agnda")


def test_settings_fill_in_what_the_caller_leaves_open(tmp_path):
    settings = '[router]\nkind = "model"\nmodel = "chat"\nembedding_model = "vectors"\n'
    (tmp_path / "ues.toml").write_text(settings)
    project = Project(tmp_path)
    assert Router.for_project(CATALOG, project).label == "model:chat"
    assert Router.for_project(CATALOG, project, model="other").label == "model:other"
    assert Router.for_project(CATALOG, project, "semantic").label == "semantic:vectors"
    assert Router.for_project(CATALOG, project, "lexical").label == "lexical"


LEDGER = Skill(
    "spring-ledger",
    "Use for the Spring ledger and its postings.",
    metadata={"ues-keywords": "double entry", "ues-ambiguous-words": ["spring", "journal"]},
)


@pytest.mark.parametrize(
    ("prompt", "fires"),
    [
        ("explain double-entry to me", True),
        ("open the spring journal", True),
        ("show the spring postings", True),
        ("open the journal", False),
        ("plant them in spring", False),
    ],
)
def test_any_skill_may_declare_the_words_that_call_for_it(prompt, fires):
    assert Router(Catalog([RECAP, LEDGER])).route(prompt).skills == ["spring-ledger"][:fires]


def test_a_match_that_rests_on_one_ambiguous_word_is_dropped_and_explained():
    why = Router(Catalog([RECAP, LEDGER])).route("plant them in spring").explain(LEDGER.name)
    assert why.score > why.needed
    assert why.reason == '"spring" is ambiguous, and is not enough by itself'


@pytest.mark.parametrize("verb", ["aren't", "AREN’T", "won't", "haven`t", "doesnt", "cannot"])
def test_a_contraction_is_not_a_word_in_common(verb):
    router = Router(Catalog([RECAP, Skill("printers", f"Use when printers {verb} print.")]))
    assert router.route(f"the printers {verb} print").skills == ["printers"]
    assert router.route(f"the tomatoes {verb} ripen").ranked == []


@pytest.mark.parametrize("value", ["false", "no", '"False"', "0"])
def test_a_skill_without_a_slash_command_is_not_fired_by_one(tmp_path, value):
    (tmp_path / "recap").mkdir()
    front = f"name: recap\ndescription: '{RECAP.description}'\nuser-invocable: {value}"
    (tmp_path / "recap/SKILL.md").write_text(f"---\n{front}\n---\nBody\n")
    catalog = Catalog.load(tmp_path)
    for prompt in ("/recap", f"/recap {PROMPT}"):
        route = Router(catalog).route(prompt)
        assert route.skills == []
        assert "user-invocable: false" in route.explain("recap").reason
    assert Router(catalog).route(PROMPT).skills == ["recap"]
    assert Router(catalog, host="codex").route("$recap").skills == ["recap"]
