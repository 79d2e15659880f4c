"""Sampled bounds for one tensor: how far each element may be from the reference's, and whether it is."""

import math
from collections.abc import Iterator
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
# A large tensor is judged some rows at a time, since that takes several temporaries of the same size.
BLOCK_ELEMENTS = 1 << 20


def _comparable(tensor: torch.Tensor) -> torch.Tensor:
    is_short = tensor.element_size() < 4 and tensor.is_floating_point()
    return tensor.float() if is_short else tensor.to(torch.complex64) if tensor.dtype == torch.complex32 else tensor


def distance(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    """Any NaN matches any other. Integers that differ are infinitely far apart, as is a NaN from a number."""
    is_rounded = is_float(a)
    a, b = _comparable(a), _comparable(b)
    if not is_rounded:
        return torch.where((a == b) | ((a != a) & (b != b)), 0.0, math.inf)
    apart = (a - b).abs() if a.is_complex() else (a - b).abs_()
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


def _reach(expected: torch.Tensor, spread: torch.Tensor, columns: torch.Tensor, small: float) -> torch.Tensor:
    """`columns` has the mean spread of each column. A row in which no run moved any element is exact."""
    known = _finite(spread)
    rows = known.mean(1, keepdim=True)
    # An element that no run moved, such as a zero of `relu`, may still be about to move.
    own = torch.where(known > 0, known, rows.clamp(max=small))
    half_an_ulp = _finite(_comparable(expected).abs()) * ((rows > 0) * (torch.finfo(expected.dtype).eps / 2))
    torch.maximum(own, half_an_ulp, out=own)
    reach = torch.maximum(rows, columns).clamp_(own, own * MOST_WIDENING).mul_(REACH)
    return reach if known is spread else torch.where(spread.isinf(), math.inf, reach)


def _add_sharpness(judgement: Judgement, expected: torch.Tensor, reach: torch.Tensor, size: float) -> None:
    magnitudes = _finite(_comparable(expected).abs())
    rows = magnitudes[:, :: magnitudes.shape[1] // 8 | 1].median(1, keepdim=True).values
    widths = reach / torch.maximum(magnitudes, (rows * 1.5).clamp_(min=max(size, torch.finfo(reach.dtype).tiny)))
    # A NaN hides what went into it, so it shows nothing although it is compared.
    if not math.isfinite(expected.sum().abs()):
        widths.masked_fill_(expected.isnan(), math.inf)
    if (widest := float(widths.max())) > WIDEST:
        judgement.undecided += int((is_undecided := widths > WIDEST).count_nonzero())
        widest = float(widths.masked_fill_(is_undecided, 0).max())
    judgement.resolution = max(judgement.resolution, widest)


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

    def _blocks(self, actual: torch.Tensor) -> Iterator[tuple[torch.Tensor, torch.Tensor, torch.Tensor]]:
        """Yields the same rows of the expected values, of the actual ones, and of how far those may be apart."""
        expected = _as_rows(self.expected)
        count = max(BLOCK_ELEMENTS // expected.shape[1], 1)
        pairs = zip(expected.split(count), _as_rows(actual).split(count), strict=True)
        if self._spread is None:
            yield from (
                (ours, theirs, torch.zeros((), device=ours.device).expand(ours.shape)) for ours, theirs in pairs
            )
            return
        spread = _as_rows(self._spread)
        columns, small = _finite(spread).mean(0, keepdim=True), _typical(_finite(spread), 0.25)
        for (ours, theirs), part in zip(pairs, spread.split(count), strict=True):
            yield ours, theirs, _reach(ours, part, columns, small) if is_float(ours) else part

    def judge(self, actual: torch.Tensor, size_of_peers: float) -> Judgement:
        """`size_of_peers` stands in for the size of a tensor that is zero but for rounding, like some gradients."""
        judgement, start, excess = Judgement(), 0, 0.0
        if not self.expected.numel():
            return judgement
        size = size_of(self.expected)
        if self._spread is not None and size <= REACH * _typical(_finite(self._spread), 0.5):
            size = max(size, size_of_peers)
        for ours, theirs, reach in self._blocks(actual):
            if self._spread is None or not is_float(ours):
                judgement.undecided += int((ours.isnan() if is_float(ours) else reach).count_nonzero())
            else:
                _add_sharpness(judgement, ours, reach, size)
            judgement.widest_bound = max(judgement.widest_bound, float(reach.max()))
            apart = distance(theirs, ours)
            if wrong := int((is_wrong := apart > reach).count_nonzero()):
                judgement.wrong += wrong
                most, position = torch.where(is_wrong, apart - reach, -1).flatten().max(0)
                if most > excess:
                    excess = float(most)
                    index = torch.unravel_index(position.cpu() + start, self.expected.shape or (1,))
                    judgement.worst = tuple(map(int, index))[: self.expected.dim()]
                    judgement.worst_bound = float(reach.flatten()[position])
                    judgement.largest_error = float(apart.flatten()[position])
            start += ours.numel()
        return judgement
