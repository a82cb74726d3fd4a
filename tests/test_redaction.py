import json
import random
import string
import subprocess
import sys

import pytest

from ues.redaction import MASK, Redactor, find_secrets, holds_secret, is_credential, redact


def made_up(length, letters=string.ascii_letters + string.digits):
    """Put together here, so that no scanner takes this file for a leak."""
    return "".join(random.Random(length).choices(letters, k=length))


RANDOM = made_up(56)
HEX = "0123456789abcdef"
STARTS = ["AIza", "django-insecure-", "ghp_", "github_pat_", "glpat-", "gsk_", "hf_", "npm_"]
STARTS += ["pypi-AgE", "rk_live_", "sk_live_", "sk-proj-", "xai-", "xoxb-1"]
TOKENS = [start + RANDOM for start in STARTS] + [
    "ASIA" + "Q7" * 8,
    "AGE-SECRET-KEY-1" + RANDOM.upper(),
    f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}",
    f"hooks.slack.com/services/T01/B02/{RANDOM}",
    "PuTTY-User-Key-" + f"File-3: ssh-rsa\nPrivate-Lines: 1\n{RANDOM}\nPrivate-MAC: 0a",
    "-----BEGIN RSA PRIVATE" + " KEY-----\nAAAA\nBBBB\n-----END RSA PRIVATE KEY-----",
    # These are known to the maintained rules alone.
    "shpat_" + made_up(32, HEX),
    "dop_v1_" + made_up(64, HEX),
    "lin_api_" + made_up(40),
    "dp.pt." + made_up(43),
    f"SG.{made_up(22)}.{made_up(43)}",
]


@pytest.mark.parametrize("token", TOKENS)
def test_a_token_withholds_a_file_and_is_masked_whole(token):
    assert holds_secret(f"use {token} here")
    assert redact(f"é use {token} here") == f"é use {MASK} here"


@pytest.mark.parametrize(
    ("setting", "secret"),
    [
        ('"Server=db;User Id=shop;Password=@;Encrypt=True"', made_up(24)),
        ("Driver=x;Uid=sa;Pwd=@;", "Winter2031x"),
        ("AccountName=a;AccountKey=@;", made_up(86) + "=="),
        ("jdbc:postgresql://db/shop?user=a&password=@&ssl=true", "tR0ub4dor"),
        ("Server=db;Password=@;", "swordfish"),
        ("password: '@'", "MyPassw0rd!"),
        ("curl -sS -u admin:@ https://a.example", "Zk81mQp2x"),
        ("mysql -u root -p@ shop", "Zk81mQp2x"),
        ("host=db password=@ dbname=shop", "Kx81mmQz"),
        ('DATABASE_PASSWORD = "@"', "Summer2031!late"),
        ("  password: @\r\n", "Summer2031!late"),
        ('<add key="ApiKey" value="@" />', made_up(24)),
        ('{"clientSecret": "@"}', made_up(30)),
        (r"{\"api_key\": \"@\"}", made_up(32, HEX)),
        ("export STRIPE_KEY=@", made_up(30)),
        ("tool --token @ --fast", made_up(30)),
        ("Authorization: Basic @", made_up(28)),
        ("https://a.example/file?sv=1&sig=@&se=2", made_up(44)),
    ],
)
def test_a_secret_is_known_by_its_setting(setting, secret):
    assert holds_secret(setting.replace("@", secret))
    assert redact(setting.replace("@", secret)) == setting.replace("@", MASK)


@pytest.mark.parametrize(
    "text",
    [
        "hf-datasets, sk-learn-pipelines, hf_hub_download and xai-grok-4-fast-reasoning",
        "a task-scheduler-with-2-workers",
        "SORT_KEY=created_at, cache_key: users-2024-05, primary key: order_id",
        "git clone ssh://git@example.com/shop.git",
        "token = tokenizer.next_token(text)",
        "connect(password=password, token=self.token, secret=client_secret)",
        'label = {"password": "Enter it again"}, curl -u "me:$TOKEN"',
        "password: ${DB_PASSWORD}",
        "max_tokens: 100000000, tokenBasis: estimated",
        f"commit {made_up(40, HEX)}, key: sha256:{made_up(64, HEX)}",
        "the bearer certificate and basic authentication",
        f"toolu_01{made_up(22)}",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert (redact(text), holds_secret(text)) == (text, False)


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("Incorrect: sk-ab****cdef", f"Incorrect: {MASK}"),
        ("postgres://user:password@localhost/app", f"postgres://{MASK}@localhost/app"),
        ('{"password": "9 green bottles"}', f'{{"password": "{MASK}"}}'),
        ("login with password=swordfish", f"login with password={MASK}"),
    ],
)
def test_a_possible_secret_is_masked_but_withholds_no_file(text, masked):
    assert (redact(text), holds_secret(text)) == (masked, False)


def test_a_token_is_masked_after_an_escape():
    assert redact(rf'"one\nghp_{RANDOM}"') == rf'"one\n{MASK}"'


def test_secrets_are_found_with_their_place_and_kind():
    (secret,) = find_secrets(f"token = 'ghp_{RANDOM}'")
    assert (secret.start, secret.end, secret.kind) == (9, 69, "credential")


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("SORT_KEY", "name", False),
        ("SORT_KEY", "created-2024-05", False),
        ("REPORT_KEY", "customer_name", False),
        ("TOKENIZERS_PARALLELISM", "disabled", False),
        ("MAX_TOKENS", "100000000", False),
        ("PWD", "/home/someone", False),
        ("API_KEY_FILE", "/run/key", False),
        ("GOOGLE_APPLICATION_CREDENTIALS", "/etc/shop/account.json", False),
        ("OPENAI_API_KEY", "plain", True),
        ("PGPASSWORD", "swordfish", True),
        ("STRIPE_KEY", "made-up-0a1b2c3d", True),
        ("SECRET_KEY_BASE", "0a1b2c3d4e5f", True),
        ("refreshToken", "plainword", True),
    ],
)
def test_which_variables_are_credentials(name, value, expected):
    assert is_credential(name, value) is expected


def test_a_known_credential_is_masked_in_each_spelling():
    value = 'own "value"/12345'
    redactor = Redactor({"login": {"SHOP_TOKEN": value}}, {"A_SECRET": f"{value} and more"})
    for text in (value, f"{value} and more", json.dumps(value)[1:-1], "own%20%22value%22%2F12345"):
        assert redactor(text) == MASK


def test_a_file_with_the_value_of_a_credential_variable_is_withheld(monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "made-up-value")
    monkeypatch.setenv("POSTGRES_PASSWORD", "postgres")
    assert (holds_secret("call('made-up-value')"), holds_secret("import postgres")) == (True, False)


def test_data_is_masked_at_any_depth(monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "made-up-value")
    data = {"a": [{"made-up-value": ("got made-up-value", 1, None)}], "apiKey": "plainword"}
    assert Redactor().data(data) == {"a": [{MASK: (f"got {MASK}", 1, None)}], "apiKey": MASK}


def test_a_cut_never_shows_part_of_a_secret():
    assert redact(f"{'a ' * 10}ghp_{RANDOM} and so on", 28) == f"{'a ' * 10}[redacte[cut]"


def test_the_rules_are_not_loaded_for_ordinary_text():
    text = f"tests/test_cart.py::test_total_v2 at sha256:{made_up(64, HEX)}"
    program = f"import sys, ues.redaction as r; r.redact({text!r}); print(*sys.modules)"
    assert b"kingfisher" not in subprocess.check_output([sys.executable, "-c", program])
