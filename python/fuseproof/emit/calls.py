"""The caller's side: a function for each call, which makes its arguments."""

from collections.abc import Callable

from fuseproof.emit.functions import indented
from fuseproof.emit.literals import device_text, dtype_text, is_whole, number_text
from fuseproof.emit.names import Names
from fuseproof.program import DTYPE_BYTES, Call, Case, Storage, Tensor

# Writes a new tensor of that shape that is all of the storage with that number.
DataWriter = Callable[[int, list[int]], str]


def storage_labels(call: Call, names: list[str]) -> list[str]:
    labels = []
    for number, storage in enumerate(call.storages):
        first = next(i for i, tensor in enumerate(call.inputs) if tensor.storage == number)
        labels.append(f"{'input' if is_whole(call.inputs[first], storage) else 'the storage of input'} {names[first]}")
    return labels


def storage_shape(call: Call, number: int) -> list[int]:
    storage = call.storages[number]
    first = next(tensor for tensor in call.inputs if tensor.storage == number)
    return first.shape if is_whole(first, storage) else [len(storage.data) // DTYPE_BYTES[storage.dtype]]


def view_text(base: str, tensor: Tensor, storage: Storage, device: str) -> str:
    # The stride of an axis of size 1 means nothing to us, but PyTorch compares it when it looks for overlap.
    strides = list(tensor.strides)
    for axis in reversed(range(len(strides))):
        if tensor.shape[axis] == 1:
            strides[axis] = strides[axis + 1] * tensor.shape[axis + 1] if axis + 1 < len(strides) else 1
    if tensor.dtype == storage.dtype:
        return f"{base}.as_strided({tensor.shape}, {strides}, {tensor.offset})"
    empty = f"torch.empty(0, dtype={dtype_text(tensor.dtype)}{device_text(device)})"
    return f"{empty}.set_({base}.untyped_storage(), {tensor.offset}, {tensor.shape}, {strides})"


def call_source(name: str, case: Case, call: Call, params: list[str], device: str, data: DataWriter) -> str:
    """The function returns the arguments, and the tensors that cover their storages."""
    names = Names()
    params = [names.of(i, param) for i, param in enumerate(params)]
    bases: dict[int, str] = {}
    lines = []
    for i, tensor in enumerate(call.inputs):
        storage = call.storages[tensor.storage]
        if tensor.storage not in bases:
            bases[tensor.storage] = params[i] if is_whole(tensor, storage) else names.of(("base", i), "base")
            lines.append(f"{bases[tensor.storage]} = {data(tensor.storage, storage_shape(call, tensor.storage))}")
        if tensor in call.inputs[:i]:
            lines.append(f"{params[i]} = {params[call.inputs.index(tensor)]}")
        elif bases[tensor.storage] != params[i]:
            lines.append(f"{params[i]} = {view_text(bases[tensor.storage], tensor, storage, device)}")
    # Each argument is then a tensor of its own to autograd, whatever storage it shares.
    leaves = case.leaves()
    arguments = [
        param + ".detach()" * bool(leaves) + ".requires_grad_()" * (value in leaves)
        for param, value in zip(params, case.graph.params, strict=True)
    ]
    lines.append(f"return [{', '.join([*arguments, *map(number_text, call.numbers)])}], [{', '.join(bases.values())}]")
    return "\n".join([f"def {name}():", *indented(lines)]) + "\n"
