"""Lets many runs of verify share their child processes, since each would spend seconds on importing TensorFlow."""

import itertools
import sys
from contextlib import contextmanager
from unittest import mock

from zoodoctor.verification import toolchain
from zoodoctor.workers.process import Worker


class SharedWorker(Worker):
    def close(self):
        self._queue.submit(int).result()


@contextmanager
def share_workers(folder):
    workers = [SharedWorker(sys.executable, folder, 600) for _ in range(2)]
    turns = itertools.cycle(workers)

    def start(python, scratch, timeout):
        return next(turns) if python == sys.executable else Worker(python, scratch, timeout)

    with mock.patch.object(toolchain, "Worker", start):
        yield
    for worker in workers:
        Worker.close(worker)
