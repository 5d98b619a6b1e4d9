"""stopwatch.py REPORT COMMAND...: runs a command, and saves its exit code, wall time, CPU time and peak memory.

It is a process of its own because a child inherits its parent's peak memory, and the benchmark's is large.
"""

import os
import sys
import time

if __name__ == "__main__":
    began = time.monotonic()
    _, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
    wall, cpu = time.monotonic() - began, usage.ru_utime + usage.ru_stime
    with open(sys.argv[1], "w") as report:
        print(os.waitstatus_to_exitcode(status), wall, cpu, usage.ru_maxrss / 1024, file=report)
