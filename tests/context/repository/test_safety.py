import os

import pytest

from ues.context.repository.safety import MAX_FILE_BYTES, read_for_prompt
from ues.context.repository.search import Repository
from ues.errors import InputError
from ues.redaction import holds_secret

# Put together here, so that no scanner takes this file for a leak.
RANDOM = "a1B2c3D4" * 5
KEY_HEADER = "-----BEGIN RSA PRIVATE" + " KEY-----"
SECRET_TEXTS = [
    f"{KEY_HEADER}\n{RANDOM}\n",
    f'{{"key": "{KEY_HEADER}\\n{RANDOM}"}}',
    f'key = "{KEY_HEADER}" +\n  "{RANDOM}"',
    f"key = 'ghp_{RANDOM}'",
    f"key = 'sk-proj-{RANDOM}'",
    "id = AKIA" + "Q7" * 8,
    f'API_KEY = "{RANDOM}"',
    f"client_secret: {RANDOM}\r\n",
    f'const token: string = "{RANDOM}";',
    f"SECRET_KEY = '#{RANDOM}(=!'",
    "KEY = 'django-insecure-" + "x" * 50 + "'",
    f"api_key: {RANDOM}  # production\n",
    f'os.getenv("API_KEY", "{RANDOM}")',
    f'config["secret"] = "{RANDOM}"',
    f"<password>{RANDOM}</password>",
    f"curl -H 'Authorization: Bearer {RANDOM}'",
    "postgres://app:" + "s3cr3tpass@db/app",
]
SECRET_NAMES = [".env", "app/.env.local", "prod.env", "a/ID_RSA", "tls.key", "a.pem", ".npmrc"]
SECRET_NAMES += [".aws/config", "credentials.json", "config/secrets.prod.yaml", ".git/config"]
SECRET_NAMES += [".flaskenv", "token.json", "api_keys.txt"]


def assert_refused(root, path, cause):
    with pytest.raises(InputError, match=cause):
        read_for_prompt(root, path)
    evidence = Repository(root).find(
        f"database in {path}", budget=9999, declared=[path], least_worth=0
    )
    assert path not in {each.path for each in (*evidence.excerpts, *evidence.pointers)}
    assert [each.path for each in evidence.withheld] == [path]
    assert not any("database" in each.text for each in evidence.excerpts)


@pytest.mark.parametrize("path", SECRET_NAMES)
def test_a_file_named_like_a_secret_is_refused(shop, write, path):
    assert_refused(write({path: "database=1\n"}), path, "named like")


@pytest.mark.parametrize("text", SECRET_TEXTS)
def test_a_file_that_holds_a_secret_is_refused(shop, write, text):
    assert_refused(write({"db.py": f"database = 1\n{text}"}), "db.py", "private key or a token")


@pytest.mark.parametrize(
    "text",
    [
        f'if line == "{KEY_HEADER}":\n    start()\n',
        'token = os.environ["GITHUB_TOKEN"]',
        "password = hash_with_pbkdf2_sha256_rounds\n",
        "postgres://user:password@localhost/app",
        'TOKEN = "[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f]{12}"',
        "token = b64encode(sha256sum(utf8bytes))\n",
        "a task-scheduler-with-2-workers-and-more",
    ],
)
def test_code_that_only_speaks_of_secrets_is_none(text):
    assert not holds_secret(text)


@pytest.mark.parametrize("path", ["secrets.py", "credentials/load.go", "env.ts", "id_rsa.pub"])
def test_code_named_for_secrets_is_read(write, path):
    assert read_for_prompt(write({path: "x\n"}), path) == "x\n"


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"database\0", "binary"), (b"database\xff", "UTF-8"), (b"a\n" * MAX_FILE_BYTES, "larger")],
    ids=["binary", "latin-1", "large"],
)
def test_what_is_not_text_is_refused(write, content, cause):
    assert_refused(write({"db.py": content}), "db.py", cause)


@pytest.mark.parametrize("path", ["link.py", "folder/db.py", "../outside/db.py"])
def test_nothing_outside_the_root_is_read(shop, write, path):
    write({"../outside/db.py": "database = 1\n"})
    (shop / "link.py").symlink_to("../outside/db.py")
    (shop / "folder").symlink_to("../outside")
    assert_refused(shop, path, "outside")


def test_a_link_to_a_secret_is_a_secret(write):
    root = write({".env": "database=1\n"})
    (root / "notes.txt").symlink_to(".env")
    with pytest.raises(InputError, match="named like"):
        read_for_prompt(root, "notes.txt")


def test_a_pipe_is_not_waited_for(shop):
    os.mkfifo(shop / "pipe.py")
    assert_refused(shop, "pipe.py", "not a file")
