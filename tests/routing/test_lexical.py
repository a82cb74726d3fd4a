import pytest
from hypothesis import given
from hypothesis import strategies as st

from ues import Catalog, Router
from ues.routing.clauses import clauses
from ues.routing.word_index import MAX_SKILLS_PER_WORD
from ues.skills.skill import Skill

PDF = Skill("pdf-tools", "Extract text and tables from PDF files, fill forms and merge documents.")
MINUTES = Skill("minutes", "Summarize a meeting transcript, with its decisions and action items.")
COMMIT = Skill("commit-message", "Write a git commit message from the staged changes.")


def fired(prompt, *skills):
    return Router(Catalog(skills)).route(prompt).skills


@pytest.mark.parametrize("others", [(), (MINUTES,), (MINUTES, COMMIT)])
@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("merge these two PDFs", ["pdf-tools"]),
        ("Extracting the TABLES from report.pdf", ["pdf-tools"]),
        ("pdf", ["pdf-tools"]),
        ("merge my branch into main", []),
        ("what is the weather like?", []),
        ("can you do this for me, please", []),
    ],
)
def test_a_catalog_of_one_to_three_skills(others, prompt, expected):
    assert fired(prompt, PDF, *others) == expected


def test_one_word_is_enough_for_a_very_short_description():
    skills = Skill("deploy", "Deploy the app."), Skill("changelog", "Write release notes.")
    assert fired("deploy to staging", *skills) == ["deploy"]
    assert fired("update the changelog", *skills) == ["changelog"]
    assert fired("write a poem", *skills) == []


@pytest.mark.parametrize(
    ("description", "prompt", "unrelated"),
    [
        ("将文档翻译成英文。当用户需要翻译文章时使用。", "帮我翻译这篇文章", "帮我看一下天气"),
        ("会議の議事録を要約する。", "議事録をまとめてください", "天気を確認する"),
        ("プルリクエストのコードレビューを行う。", "コードをレビューして", "メールを送って"),
        ("문서를 영어로 번역합니다.", "이 문서 번역해 주세요", "내일 날씨 알려 주세요"),
        ("แปลเอกสารเป็นภาษาอังกฤษ", "ช่วยแปลเอกสารนี้หน่อย", "พรุ่งนี้อากาศดีไหม"),
        ("ग्राहकों के लिए चालान बनाता है", "ग्राहक का चालान भेजो", "कल के लिए मौसम कैसा है"),
        ("Переводит документы на английский.", "Переведи документ", "Какая погода на море?"),
        ("Erstellt die Rechnung für den Kunden.", "Rechnungen für Kunden", "Die Zeit für den Zug"),
        ("Rédige le résumé de la réunion.", "un resume de la reunion", "le prix de la baguette"),
    ],
)
def test_other_languages_and_scripts(description, prompt, unrelated):
    skills = Skill("wanted", description), COMMIT
    assert fired(prompt, *skills) == ["wanted"]
    assert fired(unrelated, *skills) == []


def test_languages_named_with_symbols_are_told_apart():
    skills = Skill("sharp", "Format C# code."), Skill("plus", "Format C++ code.")
    assert fired("format my C++ code", *skills) == ["plus"]
    assert fired("format my c# code", *skills) == ["sharp"]


def test_the_body_is_never_read_and_when_to_use_is():
    prompt = "rotate the signing keys"
    assert fired(prompt, Skill("a", "Helps.", body=prompt)) == []
    assert fired(prompt, Skill("a", "Helps.", when_to_use=prompt)) == ["a"]


def test_text_that_the_host_cuts_off_does_not_count():
    catalog = Catalog([Skill("a", "Filler. " * 200 + "Rotate the signing keys.")])
    assert Router(catalog).route("rotate the signing keys").skills == []
    assert Router(catalog, host="opencode").route("rotate the signing keys").skills == ["a"]


def test_a_weaker_skill_fires_on_words_of_its_own_but_not_on_the_winners():
    agenda = Skill(
        "agenda", "Plan the topics, owners and timing before a meeting. Not a transcript."
    )
    prompt = "summarize the meeting transcript with decisions and action items"
    route = Router(Catalog([MINUTES, agenda, PDF])).route(f"{prompt}, as a PDF")
    assert route.skills == ["minutes", "pdf-tools"]
    assert route.explain("pdf-tools").score < 0.5 * route.explain("minutes").score
    assert route.explain("agenda").score >= 1


def test_pasted_text_neither_hides_the_request_nor_fires_skills():
    noise = " ".join(f"line{n} token{n}" for n in range(200))
    pasted = f"{noise} decisions {noise} transcript {noise} meeting {noise}"
    assert fired(f"Write a commit message for: {pasted}", MINUTES, COMMIT) == ["commit-message"]
    assert fired(f"{pasted} Write a commit message.", MINUTES, COMMIT) == ["commit-message"]


@pytest.mark.parametrize(
    "description",
    [
        "Chart sales. Do not use for legal contracts. Plots revenue.",
        "Chart sales (not for legal contracts) and plots revenue.",
        "USE FOR: chart sales, revenue. DO NOT USE FOR: legal contracts",
        "Chart sales. Don’t use for legal contracts; use when revenue matters.",
        "Chart sales and revenue. For legal contracts, use `law-review` instead.",
        "Chart sales and revenue; legal contracts→law-review.",
        "Chart sales and revenue, but use law-review for legal contracts.",
    ],
)
def test_what_a_description_refuses_counts_against_it(description):
    router = Router(Catalog([Skill("charts", description), Skill("law-review", "Reads statutes.")]))
    assert router.route("chart our revenue").skills == ["charts"]
    route = router.route("check these legal contracts")
    assert route.skills == []
    assert set(route.explain("charts").words_against) == {"legal", "contracts"}


def test_a_not_in_the_task_is_no_refusal():
    skill = Skill("debug", "Use when a test does not pass, instead of guessing.")
    assert clauses(skill, "claude", set()).refused == []


def test_a_word_counts_for_a_bounded_number_of_skills():
    skills = [Skill(f"s{n}", "Rotate keys.") for n in range(MAX_SKILLS_PER_WORD + 5)]
    route = Router(Catalog([*skills, Skill("rotate", "Rotate keys.")])).route("rotate")
    assert route.ranked[0].name == "rotate"
    assert route.explain(skills[-1].name).score == 0


WORDS = st.sampled_from(
    ["merge", "PDF", "IT", "meeting", "not for", "use", "翻译", "(", "/minutes"]
)
TEXTS = st.lists(WORDS | st.text(max_size=4), max_size=30).map(" ".join)


@given(st.lists(TEXTS, max_size=3), st.lists(TEXTS, max_size=5))
def test_a_batch_a_single_prompt_and_its_explanation_agree(descriptions, prompts):
    skills = [MINUTES, *(Skill(f"it-{n}", text) for n, text in enumerate(descriptions))]
    router = Router(Catalog(skills))
    for prompt, route in zip(prompts, router.route_many(prompts), strict=True):
        assert route.skills == router.route(prompt).skills
        for why in map(route.explain, router.names):
            if why.reason is None and why.score != why.needed:
                assert why.fired == (why.score > why.needed)


def test_a_batch_of_many_prompts_keeps_its_order():
    prompts = ["merge the PDFs", "", "write a commit message", "\ud800"] * 100
    routes = Router(Catalog([PDF, COMMIT])).route_many(prompts)
    assert [route.skills for route in routes] == [["pdf-tools"], [], ["commit-message"], []] * 100


def test_the_install_prefix_changes_no_score():
    def scores(prefix):
        skill = Skill(
            f"{prefix}test-driven-development", "TDD: write a failing check before the code."
        )
        ranked = Router(Catalog([skill, PDF])).route("build the rounding with TDD").ranked
        return [each.score for each in ranked]

    assert scores("ues-") == scores("") != []
