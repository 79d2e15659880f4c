"""Delta debugging of one program. Each candidate gets the whole check, so a rounding error never passes for the bug.

Most candidates cost a compilation. So a long graph is first cut from both ends by binary search, which leaves the few
statements round the bug, and only those are tried one by one.
"""

import contextlib
import os
import re
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from unittest import mock

from fuseproof.checking.isolation import Status, isolated
from fuseproof.checking.report import Difference, Outcome, counted
from fuseproof.checking.stages import judge
from fuseproof.reducing import edits
from fuseproof.reducing.program import Program

# The rest of the time is kept for the inputs, without which the script would need a file of data.
SHARE_FOR_STATEMENTS = 0.75
LEAST_SECONDS_FOR_A_CANDIDATE = 120


@dataclass
class Failing:
    program: Program
    outcome: Outcome
    difference: Difference


def is_alike(found: Difference, wanted: Difference) -> bool:
    """Code that writes out of bounds crashes or gives a wrong value, as the heap's layout happens to be."""
    # A kernel that throws has checked its index, so it has written nothing out of bounds.
    if wanted.kind in ("value", "gradient") and found.kind == "crash":
        return "what():" not in found.message
    kinds = ("crash", "value", "gradient") if wanted.kind == "crash" else (wanted.kind,)
    return found.kind in kinds and found.details.get("error") == wanted.details.get("error")


@contextlib.contextmanager
def empty_caches() -> Iterator[None]:
    """A stale entry in the cache on disk can be the bug, and whoever runs the script will not have that entry."""
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        mock.patch.dict(os.environ, TORCHINDUCTOR_CACHE_DIR=folder),
    ):
        yield


def _runs_eagerly(program: Program) -> bool:
    try:
        subject = program.load()
        for call in subject.calls:
            subject.function(*call.args)
    except Exception:
        return False
    return True


def failure_of(program: Program, wanted: list[Difference], isolate: bool, seconds: float) -> Failing | None:
    """Returns the program's first difference that is like one of those wanted, with the calls after it left out."""

    def silent(phase: str | None, compiled_call: int | None = None) -> None:
        pass

    with program.ambient.entered(), empty_caches():
        # This saves a compilation for most edits that give nonsense.
        if wanted[0].kind != "missing error":
            runs = isolated(lambda _: _runs_eagerly(program), silent, seconds) if isolate else _runs_eagerly(program)
            if runs is not True:
                return None
        outcome = judge(program.load(), isolate, silent, seconds)
    for difference in (found for each in wanted for found in outcome.differences if is_alike(found, each)):
        return Failing(program.replace(calls=program.calls[: difference.call]), outcome, difference)
    return None


class Search:
    def __init__(self, start: Failing, isolate: bool, status: Status, seconds_each: float) -> None:
        # Each of these fails, and is smaller than the one before.
        self.history = [start]
        self.is_out_of_time = False
        self._isolate = isolate
        self._status = status
        self._seconds_each = max(LEAST_SECONDS_FOR_A_CANDIDATE, seconds_each)
        self._tried = {start.program.fingerprint()}
        self._deadline = 0.0

    @property
    def program(self) -> Program:
        return self.history[-1].program

    @property
    def has_crashed(self) -> bool:
        return any(each.difference.kind == "crash" for each in self.history)

    def run(self, seconds: float) -> None:
        start = time.monotonic()
        self._deadline = start + SHARE_FOR_STATEMENTS * seconds
        self._exhaust(edits.with_fewer_calls)
        while self._shrink_statements():
            pass
        self._deadline = max(start + seconds, time.monotonic() + (1 - SHARE_FOR_STATEMENTS) * seconds)
        for edit in (
            edits.with_plainer_layouts,
            edits.with_random_data,
            edits.with_plainer_settings,
            edits.with_smaller_sizes,
        ):
            self._exhaust(edit)
        # A write out of bounds does not show in every run, so an edit may have been dropped by chance.
        if self.has_crashed:
            self._tried.clear()
            self._exhaust(edits.with_random_data)

    def _has_time(self) -> bool:
        self.is_out_of_time |= (is_late := time.monotonic() > self._deadline)
        return not is_late

    def _attempt(self, make: Callable[[], Program]) -> bool:
        if not self._has_time():
            return False
        try:
            candidate = make().tidied()
            fingerprint = candidate.fingerprint()
        except Exception:
            # The edit needs a value that a script cannot hold, or has cut the code where it makes no sense.
            return False
        if fingerprint in self._tried:
            return False
        self._tried.add(fingerprint)
        self._status(f"{counted(self.program.operators, 'operator')} left, trying candidate {len(self._tried) - 1}")
        failing = failure_of(candidate, [self.history[0].difference], self._isolate, self._seconds_each)
        self.history += [failing] if failing else []
        return failing is not None

    def _exhaust(self, edit: Callable[[Program], Iterable[Program]]) -> None:
        while self._has_time() and any(self._attempt(each.replace) for each in edit(self.program)):
            pass

    def _narrow_results(self) -> None:
        def edit(program: Program) -> Iterable[Program]:
            path = self.history[-1].difference.tensor
            position = re.match(r"result(?:\[(\d+)\])?(?!\w)", path)
            return edits.with_fewer_results(program, int(position[1] or 0) if position else None)

        self._exhaust(edit)

    def _bisect(self, cut: Callable[[Program, int], Program]) -> None:
        count = len(self.program.body)
        while count > 1:
            count = (min(count, len(self.program.body)) + 1) // 2
            if count < len(self.program.body) and self._attempt(partial(cut, self.program, count)):
                self._narrow_results()

    def _remove_runs_of_statements(self) -> None:
        length = max(len(self.program.body), 2)
        while length > 1:
            stop = len(self.program.body)
            length = max(min(length, stop) // 2, 1)
            while (stop := min(stop, len(self.program.body))) > 0:
                start = max(stop - length, 0)
                self._attempt(partial(edits.without_statements, self.program, start, stop))
                stop = start

    def _shrink_statements(self) -> bool:
        before = self.program.operators
        self._narrow_results()
        self._bisect(edits.without_tail)
        self._bisect(lambda program, count: edits.without_statements(program, 0, count))
        # Cuts from the ends are so much cheaper that they go on for as long as they pay.
        if 4 * self.program.operators > 3 * before:
            self._remove_runs_of_statements()
            self._exhaust(edits.with_an_operator_bypassed)
        return self.program.operators < before
