"""Keeps a path that came from a file, a model or a page inside its folder, and off secrets."""

import os
import re
from pathlib import Path, PureWindowsPath

from ues.errors import InputError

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


def resolve_inside(root: Path, path: str | Path) -> Path | None:
    """The real location of `root / path`, which need not exist, or None if it lies outside."""
    if "\0" in str(path):
        return None
    real = Path(os.path.realpath(root / path))
    return real if real.is_relative_to(os.path.realpath(root)) else None


def is_plainly_relative(path: str) -> bool:
    """Whether a written path has no drive, root or `..`, read alike on every system."""
    parsed = PureWindowsPath(path)
    return not (parsed.anchor or ".." in parsed.parts or "\0" in path)


def is_secret_path(path: str) -> bool:
    """Whether a relative POSIX path is named like a file of secrets."""
    return _SECRET_PATH.search(path) is not None


def resolve_for_model(root: Path, path: str | Path, root_name: str = "project") -> Path:
    """The real location of a path that a model may be shown, or an error that says why not."""
    real = resolve_inside(root, path)
    if real is None:
        cause = "is not a path" if "\0" in str(path) else f"is outside the {root_name}"
        raise InputError(Path(str(path).replace("\0", r"\0")), cause)
    # Either name counts: the one that was given, and the one that a link leads to.
    names = (os.path.relpath(root / path, root), real.relative_to(os.path.realpath(root)))
    if any(is_secret_path(Path(name).as_posix()) for name in names):
        raise InputError(Path(path), "is named like a file of secrets")
    return real


class Shortener:
    """Shows paths relative to a base. `Path.relative_to` is too slow for thousands of them."""

    def __init__(self, base: Path) -> None:
        self._base = base
        self._prefix = str(base).rstrip(os.sep) + os.sep

    def if_inside(self, file: Path) -> str:
        """From the base, or else unchanged."""
        return f"{file}{os.sep}".removeprefix(self._prefix)[:-1].replace(os.sep, "/") or "."

    def always(self, file: Path) -> str:
        """From the base, by way of `..` if need be."""
        if file.drive != self._base.drive:
            return file.as_posix()
        if str(file).startswith(self._prefix):
            return self.if_inside(file)
        return os.path.relpath(file, self._base).replace(os.sep, "/")
