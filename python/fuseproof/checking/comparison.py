"""Holds one call of the compiled function to what eager mode did in that call."""

import math
import statistics
from dataclasses import dataclass, field

import torch

from fuseproof.checking.bounds import Bounds, Judgement, distance, size_of
from fuseproof.checking.observation import RESULT, Observation, Role, Value
from fuseproof.checking.report import Difference, SourceLine
from fuseproof.checking.source_lines import where_raised
from fuseproof.checking.tensors import dtype_name, is_float


def summary_of(error: BaseException) -> str:
    inner = getattr(error, "inner_exception", None) or error
    return f"{type(inner).__name__}: {(str(inner).strip().splitlines() or [''])[0][:300]}".removesuffix(": ")


def _spoken(path: str) -> str:
    return "the result" if path == RESULT else path


def _described(value: Value) -> str:
    if isinstance(value.data, str):
        return value.data
    if value.source is None:
        return repr(value.data.item())
    return f"a {dtype_name(value.data.dtype)} tensor of shape {list(value.data.shape)}"


def _number_text(tensor: torch.Tensor) -> str:
    """It has as many digits as tell the dtype's numbers apart."""
    number = tensor.item()
    return (
        f"{number:.{ {1: 3, 2: 5, 4: 9}.get(tensor.element_size(), 17) }g}"
        if isinstance(number, float)
        else str(number)
    )


@dataclass
class Tally:
    differences: list[Difference] = field(default_factory=list)
    # Each of these keeps the verdict from being `pass`.
    doubts: list[str] = field(default_factory=list)
    elements: int = 0
    undecided: int = 0
    gradients: int = 0
    resolution: float = 0


class Expectation:
    """What eager mode did in one call, with the bounds that the noisy runs have given so far."""

    def __init__(self, number: int, expected: Observation) -> None:
        self.number = number
        self.expected = expected
        self._bounds: dict[str, Bounds] = {}
        # Rounding can send the code down another path, on which it raises or shares memory in another way.
        self._is_unstable = False
        self._unstable_paths: set[str] = set()

    def _value_at(self, path: str, other: Value) -> Value | None:
        """A storage that eager mode left alone holds what it held, and a gradient that it did not give is zero."""
        if path in self.expected.values:
            return self.expected.values[path]
        return _implied(other)

    def _bounds_of(self, path: str, expected: torch.Tensor) -> Bounds:
        return self._bounds.setdefault(path, Bounds(expected))

    def add(self, sample: Observation, may_diverge: bool) -> None:
        if (sample.error is None) != (self.expected.error is None) or sample.sharing != self.expected.sharing:
            self._is_unstable |= may_diverge
            return
        if may_diverge:
            self._unstable_paths |= {path for path in self.expected.values if path not in sample.values}
        for path, value in sample.values.items():
            ours = self._value_at(path, value)
            if ours and isinstance(ours.data, torch.Tensor) and isinstance(value.data, torch.Tensor):
                if may_diverge or ours.data.shape == value.data.shape:
                    self._bounds_of(path, ours.data).add(value.data)
            elif may_diverge and not (ours and isinstance(ours.data, str) and ours.data == value.data):
                self._unstable_paths.add(path)

    def repeats(self, path: str, again: Observation) -> bool:
        """Says whether a second plain run gave the same value. Threads may add a tensor's terms in another order."""
        ours, theirs = self.expected.values.get(path), again.values.get(path)
        if not (ours and theirs and isinstance(ours.data, torch.Tensor) and isinstance(theirs.data, torch.Tensor)):
            return True
        is_exact = ours.source is None or not is_float(ours.data)
        slack = 0 if is_exact else math.sqrt(torch.finfo(ours.data.dtype).eps) * size_of(ours.data)
        return ours.data.shape == theirs.data.shape and bool((distance(ours.data, theirs.data) <= slack).all())

    def judge(self, actual: Observation, tally: Tally) -> None:
        found = len(tally.differences)
        if self.expected.error or actual.error:
            self._judge_errors(actual, tally)
        else:
            self._judge_values(actual, tally)
            self._judge_sharing(actual, tally)
        tally.doubts += [
            f"{_spoken(path)} is a kind of tensor that cannot be compared" for path in self.expected.opaque
        ]
        if self._is_unstable and len(tally.differences) > found:
            del tally.differences[found:]
            tally.doubts.append("the results differ, but rounding alone can send the code down another path")

    def _differ(self, tally: Tally, kind: str, path: str, message: str, lines: list[SourceLine]) -> Difference:
        tally.differences.append(Difference(self.number, kind, path, message, lines))
        return tally.differences[-1]

    def _judge_errors(self, actual: Observation, tally: Tally) -> None:
        ours, theirs = self.expected.error, actual.error
        if ours and not theirs:
            where = " in the backward pass" * self.expected.is_error_in_backward
            message = f"eager mode raises an error{where}, and the compiled code does not: {summary_of(ours)}"
            if self.expected.is_error_in_backward:
                # This backward pass is ours and not the user's, and compiled code may need less of what was saved.
                tally.doubts.append(message)
            else:
                self._differ(tally, "missing error", "", message, where_raised(ours))
        elif theirs and not ours:
            message = f"the compiled code raises an error, and eager mode does not: {summary_of(theirs)}"
            self._differ(tally, "error", "", message, where_raised(theirs)).details = {"error": type(theirs).__name__}
        elif ours and self.expected.is_error_in_backward:
            tally.doubts.append(f"the backward pass raises an error in eager mode too: {summary_of(ours)}")

    def _judge_values(self, actual: Observation, tally: Tally) -> None:
        sizes: dict[Role, list[float]] = {}
        for value in self.expected.values.values():
            if isinstance(value.data, torch.Tensor) and (size := size_of(value.data)):
                sizes.setdefault(value.role, []).append(size)
        for path, either in (actual.values | self.expected.values).items():
            ours, theirs = self._value_at(path, either), actual.values.get(path) or _implied(either)
            name = _spoken(path)
            if path in self._unstable_paths or (path in self._bounds and self._bounds[path].is_unbounded):
                tally.doubts.append(f"rounding alone can change the form of {name}")
            elif ours and theirs:
                self._judge_value(path, ours, theirs, statistics.median(sizes.get(ours.role, [0])), tally)
            elif ours:
                message = f"eager mode gives {_described(ours)} as {name}, and the compiled code does not"
                self._differ(tally, "structure", path, message, ours.lines)
            elif either.counts_alone:
                message = f"the compiled code gives {_described(either)} as {name}, and eager mode does not"
                self._differ(tally, "structure", path, message, [])

    def _judge_value(self, path: str, ours: Value, theirs: Value, size_of_peers: float, tally: Tally) -> None:
        name, expected, actual = _spoken(path), ours.data, theirs.data
        if isinstance(expected, str) or isinstance(actual, str) or (ours.source is None) != (theirs.source is None):
            if _described(ours) != _described(theirs):
                message = f"{name} is {_described(theirs)}, expected {_described(ours)}"
                self._differ(tally, "structure", path, message, ours.lines)
            return
        for kind, want, got in (
            ("shape", list(expected.shape), list(actual.shape)),
            ("dtype", dtype_name(expected.dtype), dtype_name(actual.dtype)),
            ("device", expected.device, actual.device),
        ):
            if want != got:
                self._differ(tally, kind, path, f"{name} has the {kind} {got}, expected {want}", ours.lines)
                return
        judgement = self._bounds_of(path, expected).judge(actual, size_of_peers)
        if judgement.wrong:
            self._report_values(path, ours, expected, actual, judgement, tally)
        # Of a storage only the written elements count, or any result would be drowned by what stayed as it was.
        elements = expected.numel()
        if ours.storage and ours.storage.saved is not None:
            before = ours.storage.as_numbers(ours.storage.saved)
            if before.shape == expected.shape:
                elements = int(distance(expected, before).count_nonzero())
        undecided = min(judgement.undecided, elements)
        tally.elements += elements
        tally.undecided += undecided
        tally.gradients += elements if ours.role == Role.GRADIENT or (ours.storage and ours.storage.is_trained) else 0
        tally.resolution = max(tally.resolution, judgement.resolution)
        if 2 * undecided > elements:
            cause = (
                "are NaN in eager mode"
                if expected.isnan().sum() >= undecided
                else "depend too much on rounding, or change from run to run"
            )
            tally.doubts.append(f"{undecided:,} of the {elements:,} elements of {name} {cause}")

    def _report_values(
        self, path: str, ours: Value, expected: torch.Tensor, actual: torch.Tensor, judgement: Judgement, tally: Tally
    ) -> None:
        at = judgement.worst
        got, want = _number_text(actual[at]), _number_text(expected[at])
        message = f"{_spoken(path)}{f' at {list(at)}' if at else ''} is {got}, expected {want}"
        message += f" ± {judgement.worst_bound:.1g}" if judgement.worst_bound else ""
        message += f"; wrong in {judgement.wrong:,} of {expected.numel():,} elements" if at else ""
        difference = self._differ(
            tally, "gradient" if ours.role == Role.GRADIENT else "value", path, message, ours.lines
        )
        difference.details = {
            "index": list(at),
            "actual": got,
            "expected": want,
            "bound": judgement.worst_bound,
            "wrong_elements": judgement.wrong,
            "elements": expected.numel(),
        }
        if math.isfinite(judgement.largest_error):
            difference.details["error_size"] = judgement.largest_error
        if judgement.largest_error > judgement.widest_bound:
            difference.details["widest_bound"] = judgement.widest_bound

    def _judge_sharing(self, actual: Observation, tally: Tally) -> None:
        expected = self.expected
        # A value that only one side has, or whose shape is wrong, has been dealt with.
        either = expected.values | actual.values
        apart = {path for path in expected.values.keys() ^ actual.values.keys() if not either[path].storage}
        apart |= {each.tensor for each in tally.differences if each.kind == "shape"}
        for a, b in sorted(expected.sharing ^ actual.sharing):
            if not {a, b} & apart:
                sides = ("the compiled code", "eager mode")[:: 1 if (a, b) in actual.sharing else -1]
                message = f"{_spoken(a)} shares memory with {_spoken(b)} in {sides[0]}, and not in {sides[1]}"
                self._differ(tally, "sharing", a, message, expected.values[a].lines).details = {"other": b}


def _implied(other: Value) -> Value | None:
    if other.storage and other.storage.saved is not None:
        return Value(other.role, other.storage.as_numbers(other.storage.saved), other.source, storage=other.storage)
    if other.role == Role.GRADIENT and isinstance(other.data, torch.Tensor):
        return Value(other.role, torch.zeros_like(other.data), other.source)
    return None
