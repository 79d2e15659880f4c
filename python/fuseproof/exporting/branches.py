"""`torch.cond`, as an `if` that has both of its branches."""

from collections.abc import Callable, Sequence

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import _disable_current_modes

from fuseproof import UnsupportedError
from fuseproof.exporting.memory import fills_its_storage
from fuseproof.exporting.objects import tensors_in
from fuseproof.exporting.statements import Block, Name
from fuseproof.exporting.tracer import Tracer
from fuseproof.storages import storage_id

COND = "torch.cond"


def yielded(tracer: Tracer, results: list[torch.Tensor], old_storages: set[int]) -> list[Name]:
    """Both blocks must yield the same strides, so each yields contiguous tensors."""
    values, names = tracer.values, []
    for tensor in results:
        name = values.of(tensor)
        if not values.has_made(tensor) or storage_id(tensor) in old_storages:
            raise UnsupportedError("a branch returns a tensor that shares storage with an operand or another result")
        old_storages.add(storage_id(tensor))
        is_contiguous = fills_its_storage(tensor) and values.has_its_strides(tensor)
        names.append(name if is_contiguous else tracer.writer.add("clone", name))
    return names


def trace_cond(
    tracer: Tracer,
    watcher: TorchFunctionMode,
    predicate: torch.Tensor | bool,
    true_fn: Callable[..., object],
    false_fn: Callable[..., object],
    operands: Sequence[object],
) -> object:
    values, writer = tracer.values, tracer.writer

    def run(is_true: bool) -> tuple[Block, object]:
        old_storages = values.storages_made()
        with writer.inner_block() as block:
            with watcher:
                returned = (true_fn if is_true else false_fn)(*operands)
            with _disable_current_modes(), tracer.blaming(COND):
                block.results = yielded(tracer, tensors_in(returned), old_storages)
        return block, returned

    if not isinstance(predicate, torch.Tensor):
        with watcher:
            return (true_fn if predicate else false_fn)(*operands)
    with _disable_current_modes(), tracer.blaming(COND):
        condition, is_true = values.of(predicate), bool(predicate)
        condition = condition if predicate.dtype == torch.bool else writer.add("ne", condition, 0)

    try:
        with torch.no_grad(), values.on_trial():
            other, unused = run(not is_true)
    except Exception as error:
        raise tracer.refusal(COND, f"the branch that is not taken raises on these inputs: {error}") from error
    taken, returned = run(is_true)

    with _disable_current_modes(), tracer.blaming(COND):
        results = tensors_in(returned)
        if [(x.dtype, x.shape) for x in results] != [(x.dtype, x.shape) for x in tensors_in(unused)]:
            raise UnsupportedError("its branches return tensors of different dtypes or shapes")
        branch = writer.append([writer.new_name("cond") for _ in results], f"if {condition}")
        branch.blocks, branch.taken = ([taken, other], 0) if is_true else ([other, taken], 1)
        for tensor, name in zip(results, branch.results, strict=True):
            values.bind_fresh(tensor, name)
    return returned
