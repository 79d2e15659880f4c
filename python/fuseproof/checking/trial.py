"""Judges one compilation of the function against eager mode.

    reference run ── 4 quick noisy runs ── compiled run ── within the bounds? ── yes: pass
                                                                  │ no
                                             did both sides draw the same numbers? ── no: unknown
                                                                  │ yes
                                             up to 24 careful noisy runs: within now? ── yes: pass
                                                                  │ no
                                             does eager mode agree with itself? ── no: unknown
                                                                  │ yes
                                                                 fail

The quick bounds can only give a `pass`, so they may be too tight. Only the careful ones can raise an alarm.
"""

import contextlib
from collections.abc import Callable

import torch

from fuseproof.checking import compiler
from fuseproof.checking.comparison import Expectation, Tally, summary_of
from fuseproof.checking.draws import CompiledDraws
from fuseproof.checking.eager import eagerly, outside_checkpoints, quietly
from fuseproof.checking.error_sources import ERROR_SOURCES, optimizers_as_compiled
from fuseproof.checking.isolation import Status
from fuseproof.checking.noise import Noise
from fuseproof.checking.numpy_code import samples_of_numpy_code
from fuseproof.checking.observation import Observation, Role
from fuseproof.checking.recorder import Recorder
from fuseproof.checking.report import Outcome
from fuseproof.checking.runner import Runner
from fuseproof.checking.subject import Subject

QUICK_RUNS = 4
# The careful runs come in rounds, and stop as soon as the compiled results are within their bounds.
CAREFUL_ROUNDS = (6, 18)
# The careful runs take these gains in turn. See `Noise`.
GAINS = (1, 4, -4, 2)
BOTH_RAISE = "nothing was compared, since the function raises"


class NotCompiledError(Exception):
    pass


class Trial:
    def __init__(self, subject: Subject, status: Status) -> None:
        self._subject = subject
        self._status = status
        self._runner = Runner(subject)
        self._recorder = Recorder(self._runner.state)
        self._expectations: list[Expectation] = []
        self._runs = 0
        self._graphs: set[int] = set()
        self._doubts: list[str] = []
        self._uses_numpy = False

    def run(self) -> Outcome:
        self._record_reference()
        other_draws = self._runner.other_draws
        self._sample(QUICK_RUNS, is_careful=False)
        draws = bool(self._recorder.draws.results)
        live = self._subject.compiled if not draws else None
        try:
            afresh = compiler.compiled_afresh(self._subject, draws)
            with afresh if live is None else contextlib.nullcontext(live) as compiled:
                actual = self._run_compiled(compiled)
                tally = self._judge(actual)
                is_same_draw = self._runner.other_draws == other_draws
                if tally.differences and not (is_same_draw and (not draws or self._draws_alike(compiled))):
                    return self._unknown("the results differ, but the compiled code draws other random numbers")
        except NotCompiledError as error:
            return self._unknown(str(error))
        if tally.differences and self._uses_numpy:
            self._status("sampling the bounds of NumPy's operations")
            for position, sample in samples_of_numpy_code(self._subject, self._runner, self._expectations):
                self._expectations[position].add(sample, may_diverge=False)
            tally = self._judge(actual)
        for runs in CAREFUL_ROUNDS:
            if tally.differences and self._sample(runs, is_careful=True):
                tally = self._judge(actual)
        if tally.differences:
            self._drop_what_does_not_repeat(tally)
        return self._outcome(tally, draws)

    def _record_reference(self) -> None:
        self._status("running in eager mode")
        with eagerly():
            for number, seen in enumerate(self._runner.record(self._subject.function, self._recorder), 1):
                self._expectations.append(Expectation(number, seen))
                for value in seen.values.values():
                    find = self._recorder.lines_using if value.role == Role.GRADIENT else self._recorder.lines_computing
                    value.lines = [] if value.source is None else find(value.source)

    def _sample(self, runs: int, is_careful: bool) -> bool:
        if not self._recorder.is_inexact:
            return False
        for _ in range(runs):
            self._runs += 1
            self._status(f"{'confirming a difference' if is_careful else 'sampling the bounds'}, run {self._runs}")
            gain = GAINS[self._runs % len(GAINS)] if is_careful else 0
            source = ERROR_SOURCES[self._runs % len(ERROR_SOURCES)] if is_careful else None
            noise = Noise(self._runner.state, self._recorder.decisions, self._runs, gain, source)
            with eagerly(), optimizers_as_compiled() if is_careful else contextlib.nullcontext():
                samples = self._runner.run(self._subject.function, noise, is_thorough=False)
                for sample, expectation in zip(samples, self._expectations, strict=True):
                    expectation.add(sample, may_diverge=is_careful)
        return True

    def _run_compiled(self, compiled: Callable[..., object]) -> list[Observation]:
        if reason := compiler.diversion():
            raise NotCompiledError(reason)
        graphs: list[int] = []
        observations: list[Observation] = []
        self._status("compiling and running", compiled_call=1)

        def note(graph: torch.fx.GraphModule, inputs: object) -> None:
            if id(graph) not in self._graphs and id(graph) not in graphs:
                self._uses_numpy |= compiler.uses_numpy(graph)
            if self._subject.compiled is not None or compiler.is_compiled_as_asked(graph, self._subject):
                graphs.append(id(graph))

        with compiler.listening(note):
            for seen, expectation in zip(self._runner.record(compiled), self._expectations, strict=True):
                observations.append(seen)
                if not expectation.expected.error and not graphs and not seen.error:
                    self._doubts.append(f"nothing was compiled{self._in(expectation)}: {compiler.why_no_graph_ran()}")
                self._graphs.update(graphs)
                graphs.clear()
                self._status(
                    "compiling and running", compiled_call=min(expectation.number + 1, len(self._expectations))
                )
        self._status("comparing")
        return observations

    def _in(self, expectation: Expectation) -> str:
        return f" in call {expectation.number}" if len(self._expectations) > 1 else ""

    def _judge(self, observations: list[Observation]) -> Tally:
        tally = Tally(doubts=list(self._doubts))
        for seen, expectation in zip(observations, self._expectations, strict=True):
            expected = expectation.expected
            if seen.error and not expected.error and compiler.is_refusal(seen.error):
                tally.doubts.insert(0, f"torch.compile gave up{self._in(expectation)}: {summary_of(seen.error)}")
                break
            expectation.judge(seen, tally)
            # What a wrong call leaves behind makes the later ones wrong too.
            if tally.differences:
                break
            is_last = expectation is self._expectations[-1]
            if expected.error and not is_last and any(value.role != Role.RESULT for value in expected.values.values()):
                tally.doubts.append(f"call {expectation.number} raises an error and may leave its writes half done")
                break
        return tally

    def _draws_alike(self, compiled: Callable[..., object]) -> bool:
        mode = CompiledDraws(self._runner.state)
        for _ in self._runner.run(compiled, mode):
            pass
        return self._recorder.draws.match(mode.draws)

    def _drop_what_does_not_repeat(self, tally: Tally) -> None:
        """The function may depend on the time, on a file, or on state that cannot be turned back."""
        # An error may come from our switching the compiler off, so it must also be raised without that.
        is_error = tally.differences[0].kind == "missing error"
        with contextlib.nullcontext() if is_error else eagerly():
            again = list(self._runner.record(self._subject.function))
        doubt = "eager mode does not agree with itself on a second run, in which "
        if differences := self._judge(again).differences:
            tally.doubts.insert(0, doubt + differences[0].message)
            tally.differences.clear()
        for each in list(tally.differences):
            if not self._expectations[each.call - 1].repeats(each.tensor, again[each.call - 1]):
                tally.doubts.insert(0, f"{doubt}{each.tensor} has another value")
                tally.differences.remove(each)

    def _unknown(self, reason: str) -> Outcome:
        return Outcome("unknown", reason=reason, graphs=len(self._graphs))

    def _outcome(self, tally: Tally, draws: bool) -> Outcome:
        errors = [each.expected.error for each in self._expectations if each.expected.error]
        if not tally.elements:
            no_numbers = "nothing was compared, since it returns and writes no numbers"
            tally.doubts.append(f"{BOTH_RAISE} {summary_of(errors[0])}" if errors else no_numbers)
        elif self._subject.backward and not tally.gradients:
            tally.doubts.append("no gradient was compared, since no result depends on a tensor with requires_grad")
        verdict = "fail" if tally.differences else "unknown" if tally.doubts else "pass"
        return Outcome(
            verdict,
            reason=tally.doubts[0] if verdict == "unknown" else None,
            differences=tally.differences,
            elements=tally.elements,
            undecided=tally.undecided,
            resolution=tally.resolution if verdict == "pass" else None,
            graphs=len(self._graphs),
            graph_breaks=compiler.graph_breaks() if self._subject.compiled is None else [],
            draws=draws,
            rounds_to_16_bits=self._recorder.rounds_to_16_bits,
            noisy_runs=self._runs,
        )


def run_trial(subject: Subject, status: Status) -> Outcome:
    is_live = subject.compiled is not None
    with quietly(), outside_checkpoints(), compiler.modules_uncompiled(None if is_live else subject.function):
        return Trial(subject, status).run()
