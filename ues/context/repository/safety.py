"""Whether a file may be read into a prompt."""

import os
import re
from pathlib import Path

from ues.errors import InputError
from ues.files import MEGABYTE, read_text

MAX_FILE_BYTES = 2 * MEGABYTE

_SECRET_PATH = re.compile(
    r"""(?:^|/)(?:
        \.(?:git|ssh|aws|gnupg|kube)(?:/.*)? | \.docker/config\.json
      | \.env(?:rc|[._-][^/]*)? | [^/]*\.env | \.dev\.vars
      | [._]netrc | \.(?:npmrc|pypirc|pgpass|htpasswd|git-credentials|dockercfg|s3cfg|vault-token)
      | \.flaskenv | token\.json
      | id_(?:rsa|dsa|ecdsa|ed25519)(?:[_-][^/.]*)? | kubeconfig
      | [^/]*\.(?:pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|gpg|tfvars|tfstate(?:\.backup)?|secrets?)
      | (?:[^/]*[._-])?(?:secrets?|credentials?|passwords?|service[_-]?account|api[_-]?keys?)
        (?:(?:[._-][^/]*)?\.(?:json|ya?ml|toml|ini|cfg|conf|txt|xml|csv|properties))?
      | \.?secrets/[^/.]*(?:\.txt)?
    )$""",
    re.VERBOSE | re.IGNORECASE,
)
# One pattern for each prefix: a search that starts with a literal is many times faster.
_TOKENS = (
    r"PRIVATE KEY(?: BLOCK)?-----(?:[\r\n]|\\[rn])+[ \t]*[A-Za-z0-9+/]",
    r"PRIVATE KEY(?: BLOCK)?-----(?s:.{0,200}?)[A-Za-z0-9+/]{40}",
    r"PuTTY-User-Key-File-\d: ",
    r"AGE-SECRET-KEY-1[0-9A-Z]{50}",
    r"A[KS]IA(?![0-9A-Z]{9}EXAMPLE)[0-9A-Z]{16}\b",
    r"AIza[\w-]{35}",
    r"gh[pousr]_[A-Za-z0-9]{30}",
    r"github_pat_\w{30}",
    r"glpat-[\w-]{20}",
    r"xox[abeprs]-\d[\w-]{10}",
    r"hooks\.slack\.com/services/T\w+/B\w+/\w{20}",
    r"sk-(?<![\w-]sk-)(?=[\w-]{0,60}\d)[\w-]{24}",
    r"django-insecure-[^\s\"']{40}",
    r"Bearer (?=(?:[A-Za-z._-]{0,30}\d{1,30}[A-Za-z]){3})[\w.+/=-]{24}",
    r"k_live_[A-Za-z0-9]{16}",
    r"npm_[A-Za-z0-9]{36}",
    r"hf_[A-Za-z0-9]{34}",
    r"pypi-AgE[\w-]{40}",
    r"eyJ[\w-]{10,500}\.eyJ[\w-]{10,4000}\.[\w-]{20}",
    r"://[\w.-]{1,64}:(?=[^\s@/]{0,64}\d)(?=[^\s@/]{0,64}[A-Za-z])[^\s@/${}<>%:]{8,64}@\w",
)
_SECRET_NAMES = ("secret", "passw", "token", "api_?key", "api-key", "access_?key", "private_?key")
# A long literal in which letters and digits alternate, as they do not in a name.
_RANDOM_VALUE = (
    r"""\w{0,20}(?:["']\]?)?(?:: ?[&\w]{1,12})?[ \t]*(?::=|=>|[:=>]|(?<=["']),)[ \t]*"""
    r"""(?=["'`]?(?:[a-z!@#$%^&*()=+/._-]{0,30}\d{1,30}[a-z!@#$%^&*]){3})"""
    r"""(?:["'`][\w!@#$%^&*()=+/.-]{16,200}["'`]|[\w+/=-]{16,200}(?:["'<]|[ \t]+#|[ \t\r]*$))"""
)


def is_secret_path(path: str) -> bool:
    """Judged by its name alone; `path` is posix and relative to the root."""
    return _SECRET_PATH.search(path) is not None


def holds_secret(text: str) -> bool:
    lowered = text.lower()
    return any(re.search(token, text) for token in _TOKENS) or any(
        re.search(name + _RANDOM_VALUE, lowered, re.MULTILINE)
        for name in _SECRET_NAMES
        if re.search(name, lowered)
    )


def read_for_prompt(root: Path, path: str | Path) -> str:
    """The text of a file under `root`, or an `InputError` that says why it may not be shown."""
    file = root / path
    if "\0" in str(path):
        raise InputError(root, f"{str(path)!r} is not a path")
    real_root, real = Path(os.path.realpath(root)), Path(os.path.realpath(file))
    if not real.is_relative_to(real_root):
        raise InputError(file, "is outside the repository")
    named = Path(os.path.relpath(file, root))
    if any(is_secret_path(name.as_posix()) for name in (named, real.relative_to(real_root))):
        raise InputError(file, "is named like a file of secrets")
    if not os.path.isfile(real):  # noqa: PTH113 (Path.is_file raises for a name that is too long)
        raise InputError(file, "is not a file")
    text = read_text(real, limit=MAX_FILE_BYTES)
    if "\0" in text:
        raise InputError(file, "is binary")
    if holds_secret(text):
        raise InputError(file, "holds a private key or a token")
    return text
