import pytest

from ues.agents.redaction import without
from ues.context.secrets import MASK, masked


def test_a_secret_that_holds_another_is_masked_whole():
    assert without(["hunter-two", "hunter-two-and-more"], "hunter-two-and-more") == MASK


@pytest.mark.parametrize(
    "secret",
    [
        "glpat-" + "a1" * 10,
        "xoxb-" + "1" * 12,
        "npm_" + "a1" * 18,
        "-----BEGIN RSA PRIVATE" + " KEY-----\nAAAA\nBBBB\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_text_shaped_like_a_credential_is_masked(secret):
    assert masked(f"before {secret} after") == f"before {MASK} after"
