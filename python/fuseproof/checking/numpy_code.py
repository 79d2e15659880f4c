"""Bounds for code that calls NumPy, whose rounding no dispatch mode sees.

Dynamo translates those calls into PyTorch's operators. Their errors are sampled there, and moved over to the reference,
so a wrong translation widens no bound.
"""

import dataclasses
from collections.abc import Callable, Iterator

import torch

from fuseproof.checking import compiler
from fuseproof.checking.comparison import Expectation
from fuseproof.checking.noise import Shaker, ShakingEach
from fuseproof.checking.observation import Observation
from fuseproof.checking.runner import Runner
from fuseproof.checking.subject import Subject
from fuseproof.checking.tensors import is_float

RUNS = 16


def _move_over(sample: Observation, plain: Observation, expected: Observation) -> None:
    for path, value in list(sample.values.items()):
        sides = [each.values[path].data for each in (sample, plain, expected) if path in each.values]
        tensors = [x for x in sides if isinstance(x, torch.Tensor)]
        if len(tensors) < 3 or len({(x.shape, x.dtype) for x in tensors}) > 1:
            del sample.values[path]
            continue
        noisy, exact, reference = tensors
        if is_float(reference):
            value.data = reference + (noisy - exact).nan_to_num(0, 0, 0)
        else:
            value.data = torch.where(noisy == exact, reference, noisy)


def samples_of_numpy_code(
    subject: Subject, runner: Runner, expectations: list[Expectation]
) -> Iterator[tuple[int, Observation]]:
    """Yields each with the position of its call."""
    shaker: Shaker | None = None

    def backend(graph: torch.fx.GraphModule, examples: object) -> Callable[..., object]:
        def run(*inputs: object) -> object:
            if shaker is None:
                return graph(*inputs)
            with ShakingEach(shaker):
                return graph(*inputs)

        return run

    with compiler.compiled_afresh(dataclasses.replace(subject, options={"backend": backend}), draws=False) as compiled:
        plain = list(runner.record(compiled))
        for seed in range(RUNS):
            shaker = Shaker(seed)
            for position, sample in enumerate(runner.run(compiled)):
                _move_over(sample, plain[position], expectations[position].expected)
                yield position, sample
