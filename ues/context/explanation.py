"""For people: where a pack's budget went, and why each excerpt is there."""

from collections.abc import Sequence

from tabulate import tabulate

from ues.context.pack import Pack, place


def explanation(pack: Pack) -> str:
    policy = pack.policy
    because = f" ({', '.join(policy.reasons)})" if policy.reasons else ""
    lines = [
        f"Policy: {policy.profile.name}, {policy.risk} risk{because}",
        f"Needs: {', '.join(sorted(pack.requirements.required))}",
        f"Model: {_model(pack)}; sized as {pack.tier.name}",
        f"Skills: {', '.join(skill.name for skill in pack.skills) or 'none'}",
    ]
    withheld = [(each.path, each.cause) for each in pack.withheld]
    excerpts = [
        (place(each), each.bucket, len(each.text), "\n".join(each.reasons))
        for each in pack.excerpts
    ]
    sections = [
        (each["name"], each["priority"], each["chars"], each["estimatedTokens"], each["sha256"][:8])
        for each in pack.trace["sections"]
    ]
    tables: list[tuple[list[str], Sequence[Sequence[object]]]] = [
        (["Bucket", "Room", "Used"], _buckets(pack)),
        (["Section", "Priority", "Characters", "~Tokens", "Hash"], sections),
        (["Excerpt", "Bucket", "Characters", "Why"], excerpts),
        (["Pointer", "Symbol"], [(place(each), each.symbol) for each in pack.pointers]),
        (["Withheld", "Why"], withheld),
    ]
    shown = (tabulate(rows, heads, disable_numparse=True) for heads, rows in tables if rows)
    return "\n\n".join(["\n".join(lines), *shown])


def _model(pack: Pack) -> str:
    if pack.model and pack.model.blocked:
        return pack.model.why_blocked
    return (pack.model and pack.model.model) or "the caller's own"


def _buckets(pack: Pack) -> list[tuple[str, int, int]]:
    used = pack.used
    rows = [(name, room, used[name]) for name, room in pack.budget.buckets.items()]
    return [*rows, ("total", pack.budget.total, sum(used.values()))]
