"""Captures a function's compilation, in a child process where it can, and has the binary prove it."""

import contextlib
import dataclasses
import json
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import torch

from fuseproof import UnsupportedError
from fuseproof.checking import compiler
from fuseproof.checking.autograd_threads import REFUSAL, AutogradRefusesError, settle_without_threads
from fuseproof.checking.comparison import summary_of
from fuseproof.checking.eager import eagerly, outside_checkpoints, quietly
from fuseproof.checking.isolation import Death, Status, isolated, why_not_isolated
from fuseproof.checking.progress import Progress
from fuseproof.checking.recorder import Recorder
from fuseproof.checking.runner import Runner
from fuseproof.checking.subject import Subject
from fuseproof.inductor.versions import why_unsupported
from fuseproof.launcher import find_binary
from fuseproof.verifying.proof import Proof

Document = dict[str, Any]
Result = TypeVar("Result")


def _make_calls(subject: Subject, capture: Any, compiled: Callable[..., object], is_isolated: bool) -> None:
    runner = Runner(dataclasses.replace(subject, backward=False))
    if not is_isolated:
        # Only a run under the recorder finds every tensor that the calls write, and that must be put back.
        with eagerly():
            list(runner.run(subject.function, Recorder(runner.state)))
    for number, seen in enumerate(runner.run(compiled, is_thorough=not is_isolated), 1):
        where = f" in call {number}" * (len(subject.calls) > 1)
        if seen.error:
            gave_up = "torch.compile gave up" + ", perhaps for lack of a real GPU" * capture.for_gpu
            culprit = gave_up if compiler.is_refusal(seen.error) else "the function raises"
            capture.add_gap(f"{culprit}{where}: {summary_of(seen.error)}")
        elif not capture.graphs_run:
            capture.add_gap(f"nothing was compiled{where}: {compiler.why_no_graph_ran()}")
        capture.graphs_run, capture.call = 0, min(number + 1, len(subject.calls))


def _capture(subject: Subject, for_gpu: bool, is_isolated: bool, status: Status) -> tuple[Document, dict[str, float]]:
    from fuseproof.verifying.capture import Capture

    capture = Capture(subject.name, backward=subject.backward is not False, for_gpu=for_gpu)
    if reason := compiler.diversion():
        capture.add_gap(reason)
    start = time.perf_counter()
    status("compiling")
    with (
        quietly(),
        outside_checkpoints(),
        compiler.modules_uncompiled(subject.function),
        compiler.compiled_afresh(subject, draws=False) as compiled,
        capture.watching(),
    ):
        _make_calls(subject, capture, compiled, is_isolated)
        if breaks := compiler.graph_breaks():
            capture.assume(f"the calls take the same way through the code that runs eagerly ({breaks[0]})")
        status("tracing")
        compiled_at, lowering = time.perf_counter(), capture.hooks.seconds
        with torch.random.fork_rng(devices=[]):
            runs = capture.trace_runs()
    has_gradients = any(not has_identity for run in runs for _, has_identity, *_ in run["results"])
    if subject.backward and not has_gradients and not any(run["gaps"] for run in runs):
        capture.add_gap("there is no backward pass, since no result depends on a tensor with requires_grad")
    document = capture.document(runs)
    if any(REFUSAL in gap["reason"] for run in runs for gap in run["gaps"]):
        raise AutogradRefusesError
    tracing = time.perf_counter() - compiled_at - (capture.hooks.seconds - lowering)
    return document, {"compiling": time.perf_counter() - start - tracing, "tracing": tracing}


def _in_a_child(work: Callable[[bool, Status], Result], isolate: bool, status: Status) -> Result | Death:
    if isolate:
        settle_without_threads()
        with contextlib.suppress(AutogradRefusesError):
            return isolated(lambda inner: work(True, inner), status)
    return work(False, status)


def _prove(document: Document, binary: str) -> Proof:
    from fuseproof.verifying.capture import text_of

    with tempfile.TemporaryDirectory() as folder:
        file, page = Path(folder, "capture.json"), Path(folder, "page.html")
        file.write_text(text_of(document), encoding="utf-8")
        command = [binary, "verify", str(file), "--json", "--html", str(page)]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
        if not page.exists():
            raise RuntimeError(f"{binary} could not prove the capture: {done.stderr.strip()[:500]}")
        answer = json.loads(done.stdout)
        fields = {each.name: answer[each.name] for each in dataclasses.fields(Proof) if each.name in answer}
        return Proof(**fields | {"seconds": {}}, _page=page.read_text(encoding="utf-8"))


def _require_provable(subject: Subject, device: str) -> str:
    """Returns the binary."""
    if device not in ("cpu", "cuda"):
        raise ValueError(f"device is 'cpu' or 'cuda', and not {device!r}")
    if subject.backend_name != "inductor":
        raise UnsupportedError(f"only Inductor can be proved, and not the back end {subject.backend_name}")
    if reason := why_unsupported():
        raise UnsupportedError(reason)
    # A misspelt option is the caller's mistake, and is raised here.
    compiler.compile_function(subject)
    if not (binary := find_binary()):
        raise UnsupportedError("the proof is made by the fuseproof binary, which is neither installed nor on the PATH")
    return binary


def verify_subject(subject: Subject, device: object, isolate: bool) -> Proof:
    is_on_a_gpu = torch.cuda.is_initialized() and any(x.tensor.is_cuda for x in Runner(subject).state.tensors.values())
    device = "cuda" if is_on_a_gpu else str(device or "cpu").partition(":")[0]
    for_gpu = device == "cuda" and not is_on_a_gpu
    binary = _require_provable(subject, device)
    # Imported before the fork, so that each child need not load Inductor again.
    from fuseproof.verifying.capture import Capture
    from fuseproof.verifying.counterexample import find_counterexample

    isolate = isolate and not why_not_isolated()
    with Progress(f"proving {subject.name}") as progress:
        captured = _in_a_child(
            lambda is_isolated, status: _capture(subject, for_gpu, is_isolated, status), isolate, progress
        )
        if isinstance(captured, Death):
            nothing = Capture(subject.name)
            nothing.add_gap(f"the process that compiled the function {captured.cause}")
            captured = nothing.document([]), {}
        document, seconds = captured
        start = time.perf_counter()
        proof = _prove(document, binary)
        seconds["proving"] = time.perf_counter() - start
        if proof.suspicion:
            found = _in_a_child(lambda _, status: find_counterexample(subject, status), isolate, progress)
            proof = _prove(document | {"counterexample": found}, binary) if isinstance(found, str) else proof
    return dataclasses.replace(
        proof,
        function=subject.name,
        calls=len(subject.calls),
        device=device,
        torch_version=str(torch.__version__),
        seconds=seconds,
    )
