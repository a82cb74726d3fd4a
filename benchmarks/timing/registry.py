"""A workload writes its input at a size, and gives the calls to time on it."""

WORKLOADS = {}


def workload(title, small, large):
    """It is timed at `small`, at a tenth of `large`, and at `large`."""
    return lambda prepare: WORKLOADS.setdefault(title, (prepare, (small, large // 10, large)))
