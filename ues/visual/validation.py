"""Everything that is wrong with a spec, where loading it stops at the first fault."""

from itertools import islice

from ues.documents import Document
from ues.errors import InputError
from ues.visual.spec import MAX_ELEMENTS, ElementSpec, VisualSpec

MAX_LISTED = 100


def spec_errors(document: Document) -> list[str]:
    VisualSpec.screen(document)
    try:
        spec = document.validate(VisualSpec)
    except InputError as error:
        return list(dict.fromkeys([str(error), *_element_errors(document)]))[:MAX_LISTED]
    errors = [str(fault) for fault in islice(spec.faults(document), MAX_LISTED)]
    if not spec.elements:
        errors.append(str(document.error("has no elements, and an empty spec never passes")))
    return errors


def _element_errors(document: Document) -> list[str]:
    entries = document.data.get("elements") if isinstance(document.data, dict) else None
    if not isinstance(entries, list):
        return []
    errors, ids = [], []
    for index, entry in enumerate(entries[:MAX_ELEMENTS]):
        has_id = isinstance(entry, dict) and "id" in entry
        ids.append(str(entry["id"]) if has_id else f"entry {index}")
        try:
            document.validate(ElementSpec, "elements", index)
        except InputError as error:
            errors.append(str(error))
    try:
        document.require_unique(ids, "elements")
    except InputError as error:
        errors.append(str(error))
    return errors
