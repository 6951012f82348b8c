"""Running a generator in another process.

The libraries behind these formats print to stderr, and some crash on a damaged file. Apart, they
can do neither to the user's program. `multiprocessing` would need that program to guard its main
module, and a fork is unsafe beside polars' threads.
"""

import atexit
import fcntl
import os
import pickle
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, cast

from qhat.model.errors import InputError, QhatError

PIPE_BYTES = 1 << 20
ITEM, DONE, REFUSED, FAILED = range(4)

_idle: list["_Worker"] = []  # kept, since starting one takes longer than reading a small file


class _Worker:
    def __init__(self) -> None:
        self.log = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-Wignore", "-c", f"from {__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
        )
        self.jobs = cast(IO[bytes], self.process.stdin)
        self.replies = cast(IO[bytes], self.process.stdout)
        if sys.platform == "linux":
            for pipe in (self.jobs, self.replies):
                with suppress(OSError):  # a user's quota of large pipes is small
                    fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, PIPE_BYTES)

    def last_words(self) -> str:
        self.log.seek(0)
        return self.log.readline().decode(errors="replace")

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()
        for file in (self.jobs, self.replies, self.log):
            with suppress(BrokenPipeError):
                file.close()


@contextmanager
def isolated(
    path: Path, function: Callable[..., Iterator[Any]], *arguments: Any
) -> Iterator[Iterator[Any]]:
    """The items of `function(path, *arguments)`. Any failure is put down to the file."""
    worker, is_sound = _take_worker(), False

    def items() -> Iterator[Any]:
        nonlocal is_sound
        while True:
            try:
                kind, content = pickle.load(worker.replies)
            except (EOFError, pickle.UnpicklingError):
                kind, content = FAILED, f"its reader stopped with status {worker.process.wait()}"
            is_sound = kind in (DONE, REFUSED)
            if kind == DONE:
                return
            if kind == REFUSED:
                raise content
            if kind == FAILED:
                raise damaged(path, worker.last_words() or content)
            yield content

    try:
        worker.log.truncate(0)
        _send(worker.jobs, (Path.cwd(), function, (path, *arguments)))
        yield items()
    finally:
        if is_sound:
            _idle.append(worker)
        else:
            worker.stop()


def damaged(place: object, cause: object) -> InputError:
    text = "".join(filter(str.isprintable, str(cause).strip().partition("\n")[0][:200]))
    return InputError(f"{place}: cut or damaged ({text}); copy it again, or make it anew")


def complaints() -> str:
    """Inside `function`: what libraries have printed since this was last called."""
    if printed := os.pread(2, 1000, 0):
        os.ftruncate(2, 0)
    return printed.decode(errors="replace")


def serve() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    jobs = os.fdopen(0, "rb")
    while jobs.peek(1):
        try:
            folder, function, arguments = pickle.load(jobs)
            os.chdir(folder)
            for item in function(*arguments):
                _send(replies, (ITEM, item))
            _send(replies, (DONE, None))
        except QhatError as error:
            _send(replies, (REFUSED, error))
        except Exception as error:  # cyvcf2 raises the base class
            _send(replies, (FAILED, str(error) or type(error).__name__))


def _send(pipe: IO[bytes], message: Any) -> None:
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


def _take_worker() -> _Worker:
    with suppress(IndexError):
        while (worker := _idle.pop()).process.poll() is not None:
            worker.stop()
        return worker
    return _Worker()


@atexit.register
def _stop_idle() -> None:
    while _idle:
        _idle.pop().stop()


os.register_at_fork(after_in_child=_idle.clear)
