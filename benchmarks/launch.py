"""launch.py LIMIT COMMAND...: prints the command's exit status, seconds and peak KiB.

A process of its own, with few imports, because Linux starts a child's peak memory at its parent's.
"""

import os
import select
import sys
import time

limit, *command = sys.argv[1:]
started = time.perf_counter()
child = os.posix_spawnp(command[0], command, os.environ, file_actions=[(os.POSIX_SPAWN_DUP2, 2, 1)])
if not select.select([os.pidfd_open(child)], [], [], float(limit))[0]:
    os.kill(child, 9)
_, status, usage = os.wait4(child, 0)
print(status, time.perf_counter() - started, usage.ru_maxrss)
