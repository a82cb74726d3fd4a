"""Tells a description that says nothing from one that is merely short."""

import re

_WORD = re.compile(r"[a-z][a-z0-9+#']*|[^\x00-\x7f]")
_PLACEHOLDER = re.compile(
    r"\W*(?:(?:todo|tbd|fixme)\s*(?:[-:.\]]|$)|lorem ipsum|replace (?:this|with)"
    r"|(?:your |skill )?description (?:goes )?here"
    r"|(?:a )?(?:brief |short )?description of (?:what )?(?:the|this) skill)"
)
_GRAMMAR = frozenset(
    """a about all an and any are as ask asks asked at be by can for from i if in is it its kind
    kinds me more my need needed needs of on or other should so some that the this to use used user
    users want wants when whenever will with you your""".split()  # noqa: SIM905
)
_FILLER = frozenset(
    """ai anything appropriate assist assistance assistant assists awesome basic better common cool
    custom data different do does everything file files functionality general generic good great
    handle handles help helper helpful helping helps job jobs lots manage manages many misc
    miscellaneous necessary new operations perform performs powerful process processes provides
    purpose related relevant simple skill something stuff support thing things tool tools useful
    utilities utility various work working works""".split()  # noqa: SIM905
)
# Filler only beside other filler: "Lists tasks" says something, "Handles various tasks" does not.
_WEAK = frozenset(("task", "tasks", "code", "coding", "project", "projects", "request", "requests"))
_LONGEST_VAGUE_CHARS = 200


def is_vague(description: str) -> bool:
    """Whether it is a placeholder, one word, or filler around at most one specific word.

    The word lists are English. In other languages only the first two are found.
    """
    text = description[: _LONGEST_VAGUE_CHARS + 1].lower()
    if _PLACEHOLDER.match(text):
        return True
    if len(text) > _LONGEST_VAGUE_CHARS:
        return False
    words = _WORD.findall(text)
    meaningful = set(words) - _GRAMMAR
    specific = meaningful - _FILLER - _WEAK
    return len(words) <= 1 or not specific or (len(specific) == 1 and bool(meaningful & _FILLER))
