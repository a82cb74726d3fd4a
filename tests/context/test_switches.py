from dataclasses import astuple

import pytest

from ues.context.features import Features, select_features
from ues.context.tiers import tier_of
from ues.errors import UesError


def test_profiles_and_single_features():
    assert not any(astuple(select_features("v10", [])))
    assert select_features("v11", ["compaction"]) == Features(compaction=False)


def test_an_unknown_name_lists_the_valid_ones():
    with pytest.raises(UesError, match=r"did you mean 'compaction'.*evidence-store"):
        select_features("v10", ["compation"])
    with pytest.raises(UesError, match="v10, v11"):
        select_features("v12", [])


@pytest.mark.parametrize(
    ("model", "tier"),
    [
        ("qwen2.5-coder:32b", "large"),
        ("acme/Qwen3-30B-A3B", "large"),
        ("mixtral:8x7b", "large"),
        ("acme/m1-1m#high", "large"),
        (None, "large"),
        ("gemma3:27b-it-q4_K_M", "medium"),
        ("llama3.1:8b", "medium"),
        ("qwen2.5:7.6b", "small"),
        ("gemma3n:e4b", "small"),
        ("SmolLM2-135M-Instruct", "small"),
    ],
)
def test_a_tier_is_read_from_the_name(model, tier):
    assert tier_of(model).name == tier
