"""Clocks for calls and for whole commands."""

import os
import statistics
import subprocess
import sys
import time

import torch
from ignite.engine import Events


def milliseconds(call, repeats=3):
    """Median wall time of a call, after one warm-up."""
    call()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times)


def last_epoch_seconds(engine):
    """Run an engine and time its last epoch; those before it are the warm-up."""
    marks = []

    def mark():
        if engine.state.device.type == "cuda":
            torch.cuda.synchronize()
        marks.append(time.perf_counter())

    engine.add_event_handler(Events.EPOCH_COMPLETED, mark)
    engine.logger.disabled = True
    engine.run()
    return marks[-1] - marks[-2]


def command(*arguments):
    """Wall seconds and peak memory in MB of `python ARGUMENTS` in a new process."""
    # A child's peak starts at its parent's, so a small launcher stands between.
    launcher = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL);"
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    words = [sys.executable, "-c", launcher, sys.executable, *map(os.fspath, arguments)]
    seconds, peak = map(float, subprocess.run(words, check=True, capture_output=True, text=True).stdout.split())
    return seconds, peak / (2**20 if sys.platform == "darwin" else 2**10)
