"""The files behind the paths that a plan names."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from ues.context.repository.evidence import Withheld
from ues.paths import resolve_inside

MAX_DECLARED_FILES = 200


def declared_files(
    root: Path, paths: Sequence[str], declared: Iterable[str]
) -> tuple[list[int], list[Withheld]]:
    """Places in `paths`. A folder stands for the files in it."""
    files: dict[int, None] = {}
    withheld = []
    for spelling in declared:
        within = []
        if real := resolve_inside(root, spelling.replace("\\", "/")):
            prefix = "".join(f"{step}/" for step in real.relative_to(root).parts)
            within = [file for file, path in enumerate(paths) if f"{path}/".startswith(prefix)]
        if not within:
            withheld.append(Withheld(spelling, "is missing, ignored or outside the repository"))
        elif len(files.keys() | within) > MAX_DECLARED_FILES:
            withheld.append(Withheld(spelling, f"goes past {MAX_DECLARED_FILES} declared files"))
        else:
            files |= dict.fromkeys(within)
    return list(files), withheld
