import hashlib

from ues.context.envelope import Envelope


def test_hashes_and_sizes_are_of_canonical_json_in_utf16_units():
    canonical = (
        '{"invariants":"😀","projectFacts":{},"role":"executor","skills":[],"toolPolicy":{}}'
    )
    shown = Envelope(invariants="😀").prompt_cache()
    assert shown["stablePrefixHash"] == hashlib.sha256(canonical.encode()).hexdigest()
    assert shown["stableChars"] == len(canonical) + 1
    assert shown["cacheableRatio"] == 83 / (83 + shown["dynamicChars"])


def test_order_and_task_do_not_change_the_prefix():
    first = Envelope(skills=["a", "b"], project_facts={"x": 1, "y": 2}, task="one")
    second = Envelope(skills=["b", "a"], project_facts={"y": 2, "x": 1}, task="two")
    compared = second.compared_with(first)
    assert (compared["stableReused"], compared["avoidableRepeatedChars"]) == (True, 0)
    assert compared["repeatedStableChars"] == first.prompt_cache()["stableChars"]


def test_another_prefix_is_avoidable_repetition():
    compared = Envelope(role="a longer role").compared_with(Envelope())
    assert (compared["stableReused"], compared["repeatedStableChars"]) == (False, 0)
    assert compared["avoidableRepeatedChars"] == Envelope().prompt_cache()["stableChars"]
