"""Where the suites and fixtures that ship with UES lie."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
# A wheel carries them inside the package; a checkout has them beside it.
ROOT = _PACKAGE / "_bundled" if (_PACKAGE / "_bundled").is_dir() else _PACKAGE.parent

SUITES = ROOT / "suites"
FIXTURES = ROOT / "fixtures"
