import pytest

from ues.context.secrets import MASK, holds_secret, masked

# Put together here, so that no scanner takes this file for a leak.
RANDOM = "a1B2c3D4" * 7
STARTS = ["AIza", "django-insecure-", "ghp_", "github_pat_", "glpat-", "gsk_", "hf_", "npm_"]
STARTS += ["pypi-AgE", "rk_live_", "sk_live_", "sk-proj-", "xai-", "xoxb-1"]
TOKENS = [start + RANDOM for start in STARTS] + [
    "ASIA" + "Q7" * 8,
    "AGE-SECRET-KEY-1" + RANDOM.upper(),
    f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}",
    f"hooks.slack.com/services/T01/B02/{RANDOM}",
    "PuTTY-User-Key-" + f"File-3: ssh-rsa\nPrivate-Lines: 1\n{RANDOM}\nPrivate-MAC: 0a",
]


@pytest.mark.parametrize("token", TOKENS)
def test_a_token_withholds_a_file_and_is_masked_whole(token):
    assert holds_secret(f"use {token} here")
    assert masked(f"use {token} here") == f"use {MASK} here"


def test_a_real_token_is_masked_after_an_escape():
    assert masked(rf'"one\nghp_{RANDOM}"') == rf'"one\n{MASK}"'


def test_a_shortened_key_is_masked_but_withholds_no_file():
    assert masked("Incorrect: sk-ab****cdef") == f"Incorrect: {MASK}"
    assert not holds_secret("Incorrect: sk-ab****cdef")
    assert masked("a task-scheduler-with-2-workers") == "a task-scheduler-with-2-workers"
