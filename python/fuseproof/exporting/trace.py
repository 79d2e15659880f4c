"""Runs the user's code once, and puts together the case that says what it did."""

import inspect
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from fuseproof import UnsupportedError
from fuseproof.exporting.custom import Definitions
from fuseproof.exporting.objects import tensors_held_by, tensors_in
from fuseproof.exporting.statements import Line, lines_of, tidy
from fuseproof.exporting.tracer import Tracer
from fuseproof.exporting.training import TrainingState
from fuseproof.exporting.values import Values
from fuseproof.exporting.written import CallWatcher

MOST_BYTES = 32 << 20
MOST_STATEMENTS = 250_000


@dataclass
class Case:
    lines: list[Line]
    # These are the tensors that it loads, by their names in its file of data.
    data: dict[str, torch.Tensor]

    @property
    def text(self) -> str:
        return "".join(f"{line.text}\n" for line in self.lines)


def argument_names(
    function: Callable[..., object], args: tuple[object, ...], kwargs: dict[str, object]
) -> dict[str, object]:
    try:
        return inspect.signature(getattr(function, "forward", function)).bind(*args, **kwargs).arguments
    except (TypeError, ValueError):
        return {"x": args, **kwargs}


@contextmanager
def plain_operators() -> Iterator[None]:
    """The fused forms of attention are single operators that the language lacks, and compiled code shows none."""
    uses_fast_path = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        with sdpa_kernel(SDPBackend.MATH), torch.compiler.set_stance("force_eager"):
            yield
    finally:
        torch.backends.mha.set_fastpath_enabled(uses_fast_path)


def results_of(values: Values, training: TrainingState, returned: object, *state: object) -> list[torch.Tensor]:
    """What was returned, and then the new tensors that were left in it, in `state`, as gradients or in optimizers."""
    results = tensors_in(returned)
    listed = set(map(id, results))
    gradients = training.gradients()
    in_order = [gradients.get(id(each.tensor)) for each in values.inputs.arguments]
    held = tensors_held_by(returned, *state, values.inputs.moved(), in_order, training.optimizer_states())
    return results + [tensor for tensor in held if values.has_made(tensor) and id(tensor) not in listed]


def run(
    tracer: Tracer,
    training: TrainingState,
    function: Callable[..., object],
    args: tuple[object, ...],
    kwargs: dict[str, object],
) -> None:
    values = tracer.values
    with tracer.blaming("the arguments"):
        for name, argument in argument_names(function, args, kwargs).items():
            for tensor in tensors_in(argument):
                values.add_input(tensor, name)
    try:
        with plain_operators(), training.watching_optimizers(), CallWatcher(tracer, training), tracer:
            returned = function(*args, **kwargs)
    except Exception:
        # Whatever the code raises once it has caught a refusal of ours is not its own error.
        if not tracer.failure:
            raise
    if tracer.failure:
        raise tracer.failure
    with tracer.blaming("the results"):
        results = results_of(values, training, returned, getattr(function, "__self__", function), args, kwargs)
        tracer.writer.block.results = [values.of(tensor) for tensor in results]


def trace(
    function: Callable[..., object], args: tuple[object, ...], kwargs: dict[str, object], data_file: str | None
) -> Case:
    """What is too large to list is loaded from `data_file`, if there is one."""
    module = getattr(function, "__self__", function)
    state = [*module.named_parameters(), *module.named_buffers()] if isinstance(module, torch.nn.Module) else []
    training = TrainingState()
    definitions = Definitions(training)
    tracer = Tracer({id(tensor): name for name, tensor in state}, definitions.call)
    inputs, graph = tracer.values.inputs, tracer.writer.block
    try:
        run(tracer, training, function, args, kwargs)
    finally:
        inputs.restore()
        training.restore()
    if not graph.results and tracer.values.written.isdisjoint(inputs.storages()):
        raise UnsupportedError("the code returns no tensor and writes to none, so a case would have nothing to compare")
    for branch in tidy(graph):
        warnings.warn(
            f"{branch.origin} with both branches, because later code, such as a backward pass, uses a value from "
            "inside one. The case holds only the branch that was taken",
            stacklevel=1,
        )
    if (count := sum(not statement.bypass for statement in graph.walk())) > MOST_STATEMENTS:
        raise UnsupportedError(f"the case would have {count:,} statements, and may have {MOST_STATEMENTS:,}")
    caller, data = inputs.block(data_file)
    compiled = lines_of(f"graph({', '.join(each.name for each in inputs.arguments)})", graph)
    heading = Line(f"# Exported from PyTorch {torch.__version__}.")
    case = Case([heading, *definitions.lines, *caller, Line(""), *compiled], data)
    if (size := len(case.text.encode())) > MOST_BYTES:
        raise UnsupportedError(f"the case would take {size >> 20} MiB, and may take 32; export a part of the code")
    return case
