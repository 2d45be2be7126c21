"""Spreading inputs over cores. Each worker reads, segments and writes its own, so none waits for another."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Generator, Sequence
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor, ThreadPoolExecutor, as_completed

from monai_ext.errors import InputError
from monai_ext.inference import cores
from monai_ext.study.records import Record
from monai_ext.study.worker import Worker

MAX_THREADS = 4
"""More would only wait for Python's global lock, and each holds a scan in memory."""

INPUTS_PER_PROCESS = 4
"""With fewer, starting the process takes longer than it saves."""

MANY_INPUTS = 100
"""From here on, processes pay on two cores as well."""

_worker: Worker


def work_through(worker: Worker, records: Sequence[Record], *, processes: bool) -> Generator[Record]:
    """Run the worker on each record, and yield each as it is finished. The first error ends the run.

    Args:
        processes: whether the program may be started again for more workers, and the worker be sent there.
    """
    count = min(cores(), len(records) // INPUTS_PER_PROCESS)
    pool: Executor
    if processes and count > (1 if len(records) >= MANY_INPUTS else 2):
        pool = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _start, (worker, cores() // count))
        futures = [pool.submit(_work, record) for record in records]
    else:
        pool = ThreadPoolExecutor(min(cores(), MAX_THREADS))
        futures = [pool.submit(worker, record) for record in records]
    try:
        for future in as_completed(futures):
            yield future.result()
    except BrokenExecutor:
        raise InputError(
            "a worker was killed, perhaps for lack of memory; run the same command again to go on"
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


def _start(worker: Worker, threads: int) -> None:
    global _worker
    _worker = worker
    if worker.segmenter:
        worker.segmenter.threads = threads
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides when to stop.
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """The parent holds the results folder's lock, so nothing may be written once it is killed."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _work(record: Record) -> Record:
    return _worker(record)
