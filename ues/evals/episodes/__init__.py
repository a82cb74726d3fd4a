"""Context episodes: recorded work on a repository, replayed to measure the requests."""

from ues.evals.episodes.cases import read_cases

__all__ = ["read_cases"]
