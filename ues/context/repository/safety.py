"""Whether a file may be read into a prompt."""

import os
import re
from pathlib import Path

from ues.context.secrets import holds_secret as holds_secret  # so this module screens media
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


def is_secret_path(path: str) -> bool:
    """Judged by its name alone; `path` is posix and relative to the root."""
    return _SECRET_PATH.search(path) is not None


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
