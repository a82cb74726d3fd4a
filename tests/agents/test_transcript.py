from ues.agents.events import ModelAnswered, Said, SkillLoaded, ToolCalled
from ues.agents.transcript import MAX_NAMES, Transcript
from ues.models.endpoint_usage import Usage


def receipt_of(transcript, *events):
    for event in events:
        transcript.add(event)
    return transcript.receipt(agent="a", source="live", output_digest="")


def test_only_true_stops_a_run_and_nothing_more_is_told():
    answers = iter([None, "yes", True])
    receipt = receipt_of(Transcript(lambda _: next(answers)), *[Said("")] * 5)
    assert (receipt.status, receipt.error, list(answers)) == ("stopped", None, [])
    assert receipt.usage_gaps == ["no usage was reported"]


def test_the_first_failure_is_the_cause_even_of_a_run_that_was_stopped():
    transcript = Transcript(lambda _: True)
    transcript.fail("rate limit")
    transcript.fail("later", "AUTH")
    receipt = receipt_of(transcript, Said(""))
    assert (receipt.status, receipt.failure_class) == ("error", "RATE_LIMIT")


def test_the_first_request_is_the_first_id_at_its_last_count():
    counts = [("a", 1), ("a", 2), ("b", 4)]
    receipt = receipt_of(Transcript(), *(ModelAnswered(id, Usage(n, 0)) for id, n in counts))
    assert (receipt.first_input_tokens, receipt.usage.input_tokens) == (2, 6)
    assert receipt.usage_gaps == ["the run did not reach its end"]


def test_a_late_revision_counts_once_in_a_long_run():
    answers = [ModelAnswered(str(n), Usage(1, 0)) for n in range(1000)]
    receipt = receipt_of(Transcript(), *answers, ModelAnswered("990", Usage(2, 0)))
    assert receipt.usage.input_tokens == 1001


def test_every_call_counts_however_many_names_there_are():
    names = [*map(str, range(MAX_NAMES + 2)), "0"]
    tools = receipt_of(Transcript(), *(ToolCalled("t", name, {}) for name in names)).tools
    assert (len(tools), tools["(others)"], tools["0"]) == (MAX_NAMES + 1, 2, 2)


def test_a_skill_that_cannot_be_listed_is_an_error():
    transcript = Transcript()
    transcript.finished = True
    loads = [SkillLoaded(str(n)) for n in (*range(MAX_NAMES), 0)]
    assert receipt_of(transcript, *loads).status == "completed"
    assert receipt_of(transcript, SkillLoaded("one more")).status == "error"


def test_a_scripted_call_marks_the_run():
    events = [ToolCalled("call_ues-scripted-1", "a", {}), ToolCalled("other", "a", {})]
    assert receipt_of(Transcript(), *events).source == "synthetic"
    assert receipt_of(Transcript(), events[1]).source == "live"


def test_an_event_ends_the_silence():
    transcript = Transcript()
    before = transcript.has_output
    transcript.add(Said(""))
    assert (before, transcript.has_output) == (False, True)
