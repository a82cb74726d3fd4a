"""A visual failure for a person. Its message is written for a model, with fences and file names."""

import re
from collections.abc import Callable
from typing import Any

from ues.evals.outcome import Outcome
from ues.evals.report.evidence import DrawnEvidence, Rectangle, Screenshot, VisualFinding
from ues.evals.report.images import EmbeddedImages

_FENCE = re.compile(r"</?untrusted-[0-9a-f]{8}\b.*>")
_SIDES = ("x", "y", "width", "height")


def plain_message(result: Outcome) -> str:
    """The message of any case, without fences and without the lines that name failure images."""
    if "imageHashes" not in result.evidence:
        return result.message
    files = tuple(filter(None, (n.rpartition("/")[2] for n in result.evidence["imageHashes"])))
    lines = result.message.splitlines()
    return "\n".join(line for line in lines if not (_FENCE.fullmatch(line) or line.endswith(files)))


def visual_parts(
    result: Outcome, images: EmbeddedImages, redact: Callable[[str], str]
) -> dict[str, Any]:
    """Its findings and screenshots, and what its message says besides."""
    evidence: DrawnEvidence = result.evidence  # type: ignore[assignment]
    hashes, findings = evidence.get("imageHashes", {}), evidence.get("findings", [])

    def image(name: str | None) -> dict[str, str] | None:
        return images.add(name, hashes.get(name, "")) if name else None

    def finding(found: VisualFinding) -> dict[str, Any]:
        return {
            **{key: redact(found[key]) for key in ("key", "problem", "fix")},
            "boxes": [(redact(one["name"]), _sides(one["box"])) for one in found.get("boxes", ())],
            "crop": image(found["crop"]),
        }

    def screenshot(shot: Screenshot) -> dict[str, Any]:
        roles = (role for role in ("expected", "actual", "diff") if role in shot["images"])
        return {
            "id": redact(shot["id"]),
            "images": {role: image(shot["images"][role]) for role in roles},
            "regions": [
                {
                    "name": redact(", ".join(region["elements"])),
                    "box": _sides(region["box"]),
                    "crop": image(region.get("crop")),
                }
                for region in shot.get("regions", ())
            ],
        }

    drawn = {line for one in findings for line in f"{one['key']}: {one['problem']}".splitlines()}
    fixes = tuple(one["fix"] for one in findings)
    rest = (
        line
        for line in plain_message(result).splitlines()
        if line not in drawn and not (line.startswith("fix: ") and line.endswith(fixes))
    )
    return {
        "message": redact("\n".join(rest)),
        "findings": list(map(finding, findings)),
        "shots": list(map(screenshot, evidence.get("screenshots", ()))),
    }


def _sides(box: Rectangle) -> list[float]:
    return [box.get(side) or 0 for side in _SIDES]
