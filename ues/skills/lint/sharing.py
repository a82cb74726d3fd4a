"""Shares the checks of a large catalog with a second process."""

import os
import pickle
import sys
import threading
from collections.abc import Callable, Sequence
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_in_two(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Like `map`, with every other item done in a fork of this process.

    A pool from `multiprocessing` takes longer to start than this saves. What the fork does not
    deliver is done here, so no result is ever missing.
    """
    if sys.platform != "linux" or threading.active_count() > 1:
        return list(map(work, items))
    reading, writing = os.pipe()
    try:
        child = os.fork()
    except OSError:
        child = None
    if child == 0:
        try:
            os.close(reading)
            with os.fdopen(writing, "wb") as pipe:
                pipe.write(pickle.dumps(list(map(work, items[1::2]))))
            os._exit(0)
        finally:
            os._exit(1)
    os.close(writing)
    with os.fdopen(reading, "rb") as pipe:
        even = list(map(work, items[::2]))
        sent = pipe.read()
    has_delivered = child and os.waitpid(child, 0)[1] == 0
    odd = pickle.loads(sent) if has_delivered else list(map(work, items[1::2]))
    return [(odd if index % 2 else even)[index // 2] for index in range(len(items))]
