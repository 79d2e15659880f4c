"""From a report to a script.

    capture ── search ── write the script, and run it ── ask the bisector
    A graph of Dynamo's, or     If it does not fail by itself,
    else the user's source.     an earlier candidate is tried.

All of this happens in a child process where it can, so the user's compiled functions and tensors stay as they are.
"""

import dataclasses
import io
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import torch

from fuseproof import UnsupportedError
from fuseproof.checking.autograd_threads import AutogradRefusesError
from fuseproof.checking.compiler import modules_uncompiled
from fuseproof.checking.eager import outside_checkpoints, quietly
from fuseproof.checking.isolation import Death, Status, isolated, why_not_isolated
from fuseproof.checking.progress import Progress
from fuseproof.checking.report import Report, counted
from fuseproof.checking.stages import stages_of
from fuseproof.checking.subject import Subject
from fuseproof.reducing.bisection import guilty_pass
from fuseproof.reducing.from_graph import programs_from_graphs
from fuseproof.reducing.from_source import program_from_source
from fuseproof.reducing.program import Program
from fuseproof.reducing.script import DATA_SUFFIX, Script, script_of
from fuseproof.reducing.search import Failing, Search, empty_caches, failure_of

SECONDS_FOR_THE_BISECTOR = 300
SECONDS_FOR_A_SCRIPT = 1200
SCRIPTS_TRIED = 4


@dataclass(repr=False)
class Reduction:
    """What `Report.reduce` wrote. docs/checking.md lists its fields."""

    path: Path
    text: str
    message: str
    operators: int
    operators_before: int
    guilty_pass: str | None
    # The script was run in a new process, and failed as it should.
    is_confirmed: bool
    is_out_of_time: bool
    data_path: Path | None

    def __repr__(self) -> str:
        lines = [f"{self.path}: {counted(self.operators, 'operator')}, from {self.operators_before:,}", self.message]
        lines += [f"Inductor's bisector blames {self.guilty_pass}"] * bool(self.guilty_pass)
        lines += [f"the script reads its inputs from {self.data_path}"] * bool(self.data_path)
        lines += ["the time ran out, so more `seconds` may give a smaller script"] * self.is_out_of_time
        if not self.is_confirmed:
            lines.append(
                "in a new process the script does not fail in this way; it may need your operators or back end"
            )
        return "\n  ".join(lines)


def _starting_points(report: Report, subject: Subject) -> Iterator[Program]:
    first = report.differences[0]
    # A wrong gradient of a training step shows as a wrong value of a parameter.
    backward = subject.backward is not False or first.kind in ("value", "gradient")

    def from_graphs() -> Iterator[Program]:
        return programs_from_graphs(subject, first.call, backward)

    def from_source() -> Iterator[Program]:
        yield program_from_source(subject, first.call, first.kind == "gradient")

    refusals = []
    for capture in (from_source, from_graphs) if report.first_wrong_stage == "Dynamo" else (from_graphs, from_source):
        try:
            yield from capture()
        except UnsupportedError as error:
            refusals.append(f"; {error}")
    raise UnsupportedError(
        f"neither a graph of {subject.name} nor its source fails by itself, with empty caches{''.join(refusals)}"
    )


def _fails_as_it_should(script: Script) -> bool:
    with tempfile.TemporaryDirectory() as folder, empty_caches():
        path = Path(folder, "repro.py")
        path.write_text(script.text, encoding="utf-8")
        torch.save(script.data, path.with_suffix(DATA_SUFFIX))
        try:
            done = subprocess.run(
                [sys.executable, path], capture_output=True, errors="replace", timeout=SECONDS_FOR_A_SCRIPT
            )
        except subprocess.TimeoutExpired:
            return False
    # A traceback quotes the script's source in indented lines.
    said = [line for line in done.stderr.splitlines() if not line.startswith(" ")]
    return done.returncode == 1 and any(re.search(script.symptom, line) for line in said)


def _users_settings() -> list[str]:
    configs = (torch._dynamo.config, torch._inductor.config)
    return [line for config in configs for line in config.codegen_config().splitlines() if line.startswith("torch.")]


def _confirmed(history: list[Failing], may_crash: bool, status: Status) -> tuple[Failing, list[str]] | None:
    """Returns the smallest candidate whose script fails, and the settings that it needs.

    A crash depends on the heap's layout, which is another in a new process.
    """
    positions = {max(len(history) - 3**step, 0) for step in range(SCRIPTS_TRIED - 1)} | {0}
    for position in sorted(positions, reverse=True):
        status("running the script")
        for settings in [[], *filter(None, [_users_settings()])]:
            if _fails_as_it_should(script_of(history[position], may_crash, [], settings)):
                return history[position], settings
    return None


def _blamed(failing: Failing, isolate: bool, status: Status) -> str | None:
    if not (isolate and failing.outcome.is_isolated):
        return guilty_pass(failing, status)
    found = isolated(lambda inner: guilty_pass(failing, inner), status, SECONDS_FOR_THE_BISECTOR)
    return None if isinstance(found, Death) else found


def _reduce(
    report: Report, subject: Subject, path: Path, seconds: float, isolate: bool, status: Status
) -> tuple[Reduction, bytes]:
    first = report.differences[0]
    wanted = [first] + [
        dataclasses.replace(first, kind=kind) for kind in ("value", "gradient") if first.kind in ("value", "gradient")
    ]
    status("capturing the graph")
    for program in _starting_points(report, subject):
        began = time.monotonic()
        if start := failure_of(program, wanted, isolate, SECONDS_FOR_A_SCRIPT):
            break
    assert start is not None
    search = Search(start, isolate, status, seconds_each=3 * (time.monotonic() - began))
    search.run(seconds)
    may_crash = first.kind == "crash" or search.has_crashed
    confirmed = _confirmed(search.history, may_crash, status)
    failing, settings = confirmed or (search.history[-1], [])

    blamed = None
    if report.first_wrong_stage == "Inductor" and not may_crash and "mode" not in failing.program.options:
        blamed = _blamed(failing, isolate, status)
    calls = len(failing.program.calls)
    message = f"call {calls}: " * (calls > 1) + failing.difference.message
    notes = [
        f"With torch.compile: {message}.",
        f"Seen with torch {report.torch_version}. The first wrong stage is {report.first_wrong_stage}."
        + f" Inductor's bisector blames {blamed}." * bool(blamed),
    ]
    script = script_of(failing, may_crash, notes, settings)
    torch.save(script.data, data := io.BytesIO())
    reduction = Reduction(
        path=path,
        text=script.text,
        message=message,
        operators=failing.program.operators,
        operators_before=start.program.operators,
        guilty_pass=blamed,
        is_confirmed=confirmed is not None,
        is_out_of_time=search.is_out_of_time,
        data_path=path.with_suffix(DATA_SUFFIX) if script.data else None,
    )
    return reduction, data.getvalue()


def reduce_report(report: Report, subject: Subject, path: str | os.PathLike[str], seconds: float) -> Reduction:
    target = Path(path)
    if not target.parent.is_dir() or target.is_dir():
        raise FileNotFoundError(f"cannot write {target}: it must be a file in a folder that exists")
    isolate = report.is_isolated and not why_not_isolated()
    # A failure that an earlier stage has already is reduced there, which is faster and blames the right part.
    stage = stages_of(subject).get(report.first_wrong_stage or "", subject)

    def work(status: Status, isolate: bool) -> tuple[Reduction, bytes]:
        with (
            quietly(),
            outside_checkpoints(),
            subject.ambient.entered(),
            torch.random.fork_rng(devices=[]),
            modules_uncompiled(subject.function),
        ):
            return _reduce(report, stage, target, seconds, isolate, status)

    with Progress(f"reducing {subject.name}") as progress:
        try:
            answer = isolated(lambda status: work(status, True), progress) if isolate else work(progress, False)
        except AutogradRefusesError:
            answer = work(progress, False)
    if isinstance(answer, Death):
        raise ChildProcessError(f"the process that reduced {subject.name} {answer.cause}")
    reduction, data = answer
    if reduction.data_path:
        reduction.data_path.write_bytes(data)
    target.write_text(reduction.text, encoding="utf-8")
    return reduction
