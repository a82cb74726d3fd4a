"""Derive the router's table of common terms from Debian's one-line package descriptions.

apt-cache dumpavail | python benchmarks/routing_common_terms.py
"""

import sys
import textwrap
from collections import Counter

from ues.routing.terms import COMMON_TERMS, term, words

TERMS = 4000
HEADER = """\
# Terms that are common in descriptions of software, commonest first. Counted in the one-line
# descriptions of Debian's packages (www.debian.org), by benchmarks/routing_common_terms.py.
"""


def main():
    lines = {line for line in sys.stdin if line.startswith("Description:")}
    uses = Counter(
        found
        for line in lines
        for found in {term(word) for word in words(line.partition(":")[2])}
        if found.isascii() and found.isalpha()
    )
    ranked = sorted(uses, key=lambda found: (-uses[found], found))[:TERMS]
    COMMON_TERMS.write_text(f"{HEADER}{textwrap.fill(' '.join(ranked), 100)}\n", encoding="utf-8")
    print(f"{len(ranked):,} terms from {len(lines):,} descriptions")


if __name__ == "__main__":
    main()
