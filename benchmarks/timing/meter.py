"""`python -S meter.py OUT COMMAND...` runs the command, and writes its seconds and peak kilobytes.

A child's peak memory starts at its parent's, so the parent must be as small as this one.
"""

import os
import sys
import time

started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as out:  # noqa: PTH123
    print(time.perf_counter() - started, usage.ru_maxrss, file=out)
sys.exit(os.waitstatus_to_exitcode(status))
