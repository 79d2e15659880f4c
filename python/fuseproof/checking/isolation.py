"""Runs work in a child process, so that a kernel which crashes is a finding and the user's process stays as it was.

The child is forked, since a function with its closure and its model cannot be sent to a new process.
"""

import contextlib
import ctypes
import faulthandler
import math
import multiprocessing
import os
import signal
import sys
import tempfile
import time
import traceback
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import IO, Any, NoReturn, Protocol, TypeVar

import torch

from fuseproof.checking.unsharing import unshare

Result = TypeVar("Result")
PR_SET_PDEATHSIG = 1
OMP_PAUSE_SOFT = 1
# A child that does nothing for this long is taken to wait for one of its parent's threads, which it does not have.
MOST_IDLE_SECONDS = 60


class Status(Protocol):
    def __call__(self, phase: str | None, compiled_call: int | None = None) -> None:
        """Says what the work is doing, or with None that it still is, and which compiled call is about to run."""


@dataclass
class Death:
    """The child ended without an answer."""

    cause: str
    # False if it was killed from outside, or ran out of memory or time.
    is_crash: bool
    # The last call in which compiled code had begun to run.
    compiled_call: int | None


def why_not_isolated() -> str | None:
    if sys.platform != "linux":
        return "only Linux can fork safely"
    if torch.cuda.is_initialized() or torch.xpu.is_initialized():
        return "a process that uses a GPU cannot fork"
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return "a process of torch.distributed cannot fork"
    return None


def _stop_openmp_threads() -> bool:
    """A child has none of its parent's threads, and GNU OpenMP would wait for them for ever."""
    with open("/proc/self/maps", "rb") as maps:
        libraries = {os.fsdecode(line.split(maxsplit=5)[5].strip()) for line in maps if b"/libgomp" in line}
    pauses = [getattr(ctypes.CDLL(library), "omp_pause_resource_all", None) for library in libraries]
    return all([pause is not None and pause(OMP_PAUSE_SOFT) == 0 for pause in pauses])


def _be_child(work: Callable[[Status], object], pipe: Connection, log: int, has_threads: bool) -> NoReturn:
    try:
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
        # The program's own handlers might save a checkpoint.
        for number in signal.valid_signals():
            if callable(signal.getsignal(number)):
                with contextlib.suppress(ValueError):
                    signal.signal(number, signal.SIG_DFL)
        faulthandler.disable()
        unshare(but=log)
        for stream in (1, 2):
            os.dup2(log, stream)
        sys.stdout = sys.stderr = os.fdopen(log, "w", buffering=1, errors="replace", closefd=False)
        # Inductor forgets its pool of processes after a fork, but would wait for its pool of threads.
        if compiling := sys.modules.get("torch._inductor.async_compile"):
            compiling.AsyncCompile.pool.cache_clear()
        if not has_threads:
            torch.set_num_threads(1)
        try:
            pipe.send(("result", work(lambda phase, compiled_call=None: pipe.send(("status", (phase, compiled_call))))))
        except BaseException as error:
            is_portable = type(error).__module__.partition(".")[0] in ("builtins", "fuseproof")
            pipe.send(("error", (error if is_portable else RuntimeError(repr(error)), traceback.format_exc())))
    finally:
        # The parent's exit handlers and buffers are not the child's to run and flush.
        os._exit(0)


def _ticks_used(child: int) -> int | None:
    """Returns None while the child waits for a process of its own, such as the C++ compiler."""
    threads = Path(f"/proc/{child}/task")
    with contextlib.suppress(OSError):
        if not any(file.read_text() for file in threads.glob("*/children")):
            user, system = Path(f"/proc/{child}/stat").read_bytes().rpartition(b")")[2].split()[11:13]
            return int(user) + int(system)
    return None


def _death_of(ending: os.waitid_result, log: IO[bytes], compiled_call: int | None) -> Death:
    if ending.si_code == os.CLD_EXITED:
        return Death(f"exited with status {ending.si_status}", False, compiled_call)
    log.seek(0)
    last_words = log.read().decode(errors="replace").strip().splitlines()[-1:]
    number = signal.Signals(ending.si_status)
    is_crash = number in (signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS, signal.SIGILL, signal.SIGFPE)
    said = f" ({last_words[0].strip()[:200]})" if last_words and number == signal.SIGABRT else ""
    return Death(f"was ended by {number.name}{said}", is_crash, compiled_call)


def _await_answer(child: int, pipe: Connection, log: IO[bytes], status: Status, seconds: float) -> Any:  # noqa: ANN401
    start = last_active = time.monotonic()
    compiled_call, ticks = None, None
    while (now := time.monotonic()) - start < seconds:
        if pipe.poll(1):
            try:
                kind, content = pipe.recv()
            except EOFError:
                break
            if kind == "result":
                return content
            if kind == "error":
                raise content[0] from ChildProcessError(content[1])
            status(content[0])
            compiled_call = content[1] or compiled_call
            continue
        status(None)
        # The pipe alone does not tell of the child's end, since processes that it started may hold it open.
        if os.waitid(os.P_PID, child, os.WEXITED | os.WNOHANG | os.WNOWAIT) and not pipe.poll():
            break
        if (used := _ticks_used(child)) is None or used > (ticks or 0) + 1:
            last_active, ticks = now, used
        if now - last_active > MOST_IDLE_SECONDS:
            return Death("stood still, perhaps for a thread that a fork does not copy; try isolate=False", False, None)
    else:
        return Death(f"did not end within {seconds:.0f} seconds", False, compiled_call)
    ending = os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)
    assert ending is not None
    return _death_of(ending, log, compiled_call)


def isolated(work: Callable[[Status], Result], status: Status, seconds: float = math.inf) -> Result | Death:
    ours, theirs = multiprocessing.Pipe(duplex=False)
    has_threads = _stop_openmp_threads()
    with tempfile.TemporaryFile() as log, ours:
        with theirs, warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)
            if (child := os.fork()) == 0:
                _be_child(work, theirs, log.fileno(), has_threads)
        try:
            answer: Result | Death = _await_answer(child, ours, log, status, seconds)
            return answer
        finally:
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
