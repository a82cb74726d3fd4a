from dataclasses import replace

import pytest

from ues.context import budget, shortening, store
from ues.context.conversation import Conversation
from ues.context.envelope import Envelope
from ues.context.sections import Section

CONTRACTS = ["evidence-externalization", "adaptive-evidence-budget", "prompt-cache-prefix"]


def unchecked_read(self, ref):
    return self._files(store.digest_of(ref))[0].read_bytes()


def compact_into_the_prefix(self):
    self._state.stable.append(Section.state("notes", "earlier turns"))
    return True


@pytest.mark.parametrize("name", CONTRACTS)
def test_the_contract_holds(contract, name):
    assert contract(name).status == "passed"


@pytest.mark.parametrize(
    ("name", "owner", "attribute", "broken"),
    [
        (CONTRACTS[0], store.EvidenceStore, "read", unchecked_read),
        (CONTRACTS[0], shortening, "worth", lambda lines, *_: [1] * len(lines)),
        (CONTRACTS[1], budget, "_DEBUGGING", {}),
        (CONTRACTS[1], budget.EvidenceBudget, "after_failure", lambda self, _: replace(self)),
        (CONTRACTS[2], Envelope, "stable", property(lambda self: {"task": self.task})),
        (CONTRACTS[2], Conversation, "compact", compact_into_the_prefix),
    ],
)
def test_it_fails_when_its_piece_is_broken(contract, monkeypatch, name, owner, attribute, broken):
    monkeypatch.setattr(owner, attribute, broken)
    assert contract(name).status == "failed"
