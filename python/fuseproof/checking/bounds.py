"""Sampled bounds for one tensor: how far each element may be from the reference's, and whether it is."""

import math
from dataclasses import dataclass

import torch

from fuseproof.checking.tensors import is_float

# A bound reaches this many times as far as the farthest noisy run.
REACH = 6
# A few runs may all happen to fall close, so the spread of its row and column can widen an element's up to this.
MOST_WIDENING = 8
# An element whose bound reaches farther than this, relative to its size, is undecided.
WIDEST = 1 / 8
LEAST_ROW = 32
SUBSAMPLE = 4096


def _comparable(tensor: torch.Tensor) -> torch.Tensor:
    is_short = tensor.element_size() < 4 and tensor.is_floating_point()
    return tensor.float() if is_short else tensor.to(torch.complex64) if tensor.dtype == torch.complex32 else tensor


def distance(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    """Any NaN matches any other. Integers that differ are infinitely far apart, as is a NaN from a number."""
    is_rounded = is_float(a)
    a, b = _comparable(a), _comparable(b)
    if not is_rounded:
        return torch.where((a == b) | ((a != a) & (b != b)), 0.0, math.inf)
    apart = (a - b).abs()
    if math.isfinite(apart.sum()):
        return apart
    return torch.where((a == b) | (a.isnan() & b.isnan()), 0, apart.nan_to_num(math.inf, math.inf))


def _as_rows(tensor: torch.Tensor) -> torch.Tensor:
    length = 1
    for size in reversed(tensor.shape):
        length *= size if length < LEAST_ROW else 1
    return tensor.reshape(-1, length)


def _typical(magnitudes: torch.Tensor, quantile: float) -> float:
    """A quantile of those that are not zero, so that outliers and masks do not count."""
    some = magnitudes.flatten()[:: magnitudes.numel() // SUBSAMPLE | 1]
    some = some[some > 0] if some.any() else magnitudes[magnitudes > 0][:SUBSAMPLE]
    return float(some.quantile(quantile)) if some.numel() else 0


def _finite(magnitudes: torch.Tensor) -> torch.Tensor:
    return magnitudes if math.isfinite(magnitudes.sum()) else magnitudes.nan_to_num(0, 0, 0)


def size_of(tensor: torch.Tensor) -> float:
    """Estimates the root mean square from the median."""
    some = tensor.flatten()[:: tensor.numel() // SUBSAMPLE | 1] if tensor.is_contiguous() else tensor
    return 1.5 * _typical(_finite(_comparable(some).abs()), 0.5) if is_float(tensor) and tensor.numel() else 0


@dataclass
class Judgement:
    wrong: int = 0
    undecided: int = 0
    resolution: float = 0
    # The element that is farthest outside its bound, and that bound.
    worst: tuple[int, ...] = ()
    worst_bound: float = 0
    widest_bound: float = 0
    largest_error: float = 0


class Bounds:
    def __init__(self, expected: torch.Tensor) -> None:
        self.expected = expected
        # For each element, how far the farthest noisy run was. None stands for all zeros.
        self._spread: torch.Tensor | None = None
        # Some run gave the tensor another shape, or did not give it at all.
        self.is_unbounded = False

    def add(self, sample: torch.Tensor) -> None:
        if (sample.shape, sample.dtype) != (self.expected.shape, self.expected.dtype):
            self.is_unbounded = True
            return
        apart = distance(sample, self.expected)
        if self._spread is not None:
            torch.maximum(self._spread, apart, out=self._spread)
        elif apart.numel() and apart.amax() > 0:
            self._spread = apart

    def _reach(self, magnitudes: torch.Tensor) -> torch.Tensor:
        """A row in which no run moved any element is exact."""
        assert self._spread is not None
        spread = _as_rows(self._spread)
        if not is_float(self.expected):
            return spread
        known = _finite(spread)
        rows, columns = known.mean(1, keepdim=True), known.mean(0, keepdim=True)
        is_inexact = rows > 0
        # An element that no run moved, such as a zero of `relu`, may still be about to move.
        own = torch.where(known > 0, known, rows.clamp(max=_typical(known, 0.25)))
        torch.maximum(own, magnitudes * (is_inexact * (torch.finfo(self.expected.dtype).eps / 2)), out=own)
        reach = torch.maximum(rows, columns).clamp_(own, own * MOST_WIDENING).mul_(REACH)
        return reach if known is spread else torch.where(spread.isinf(), math.inf, reach)

    def judge(self, actual: torch.Tensor, size_of_peers: float) -> Judgement:
        """`size_of_peers` stands in for the size of a tensor that is zero but for rounding, like some gradients."""
        if not self.expected.numel():
            return Judgement()
        apart = _as_rows(distance(actual, self.expected))
        if self._spread is None:
            reach = apart.new_zeros(()).expand(apart.shape)
            judgement = Judgement(undecided=int(self.expected.isnan().sum()) if is_float(self.expected) else 0)
        else:
            magnitudes = _finite(_as_rows(_comparable(self.expected).abs())) if is_float(self.expected) else apart
            reach = self._reach(magnitudes)
            judgement = self._sharpness(reach, magnitudes, size_of_peers)
        is_wrong = apart > reach
        if wrong := int(is_wrong.count_nonzero()):
            position = int(torch.where(is_wrong, apart - reach, -1).argmax())
            judgement.wrong = wrong
            judgement.worst = tuple(map(int, torch.unravel_index(torch.tensor(position), self.expected.shape or (1,))))
            judgement.worst = judgement.worst[: self.expected.dim()]
            judgement.worst_bound = float(reach.flatten()[position])
            judgement.widest_bound = float(reach.max())
            judgement.largest_error = float(apart.flatten()[position])
        return judgement

    def _sharpness(self, reach: torch.Tensor, magnitudes: torch.Tensor, size_of_peers: float) -> Judgement:
        if not is_float(self.expected):
            return Judgement(undecided=int(reach.count_nonzero()))
        size = size_of(self.expected)
        if size <= _typical(_finite(reach), 0.5):
            size = max(size, size_of_peers)
        rows = magnitudes[:, :: magnitudes.shape[1] // 8 | 1].median(1, keepdim=True).values
        widths = reach / torch.maximum(magnitudes, (rows * 1.5).clamp_(min=max(size, torch.finfo(reach.dtype).tiny)))
        # A NaN hides what went into it, so it shows nothing although it is compared.
        if not math.isfinite(self.expected.sum().abs()):
            widths.masked_fill_(_as_rows(self.expected.isnan()), math.inf)
        if (widest := float(widths.max())) <= WIDEST:
            return Judgement(resolution=widest)
        is_undecided = widths > WIDEST
        return Judgement(
            undecided=int(is_undecided.count_nonzero()), resolution=float(widths.masked_fill_(is_undecided, 0).max())
        )
