"""launch.py LIMIT COMMAND...: prints the command's exit status, seconds and peak KiB.

A process of its own, with few imports, because Linux starts a child's peak memory at its parent's.
"""

import os
import signal
import sys
import time

limit, *command = sys.argv[1:]
started = time.perf_counter()
child = os.posix_spawnp(command[0], command, os.environ, file_actions=[(os.POSIX_SPAWN_DUP2, 2, 1)])
signal.signal(signal.SIGALRM, lambda number, frame: os.kill(child, signal.SIGKILL))
signal.setitimer(signal.ITIMER_REAL, float(limit))
_, status, usage = os.wait4(child, 0)
print(status, time.perf_counter() - started, usage.ru_maxrss)
