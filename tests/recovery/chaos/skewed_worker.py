"""`theta`, with a wall clock that is ahead by the seconds in the file that CLOCK_FILE names."""

import os
import runpy
import threading
import time
from pathlib import Path

real_time_ns, offset_ns = time.time_ns, 0


def read_offset():
    global offset_ns
    offset_ns = int(Path(os.environ["CLOCK_FILE"]).read_text()) * 10**9


def follow_offset():
    while True:
        time.sleep(0.1)
        read_offset()


read_offset()
threading.Thread(target=follow_offset, daemon=True).start()
time.time_ns = lambda: real_time_ns() + offset_ns
time.time = lambda: time.time_ns() / 1e9
runpy.run_module("worker", run_name="__main__")
