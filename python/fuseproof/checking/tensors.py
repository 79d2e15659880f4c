"""Tensors as memory: their storages, their bytes and their places."""

from collections.abc import Iterator

import torch


def is_plain(tensor: torch.Tensor) -> bool:
    """Says whether the tensor is a strided window on a storage that has data."""
    return (
        type(tensor).__torch_dispatch__ is torch.Tensor.__torch_dispatch__
        and tensor.layout == torch.strided
        and not (tensor.is_meta or tensor.is_nested or tensor.is_quantized or tensor._is_zerotensor())
        and not torch.nn.parameter.is_lazy(tensor)
        and torch._C._has_storage(tensor)
    )


def is_float(tensor: torch.Tensor) -> bool:
    """Complex numbers count. Floats of 8 bits do not, since PyTorch has no arithmetic on them."""
    return bool(tensor.is_complex() or (tensor.is_floating_point() and tensor.element_size() > 1))


def is_narrow(tensor: torch.Tensor) -> bool:
    return tensor.dtype in (torch.float16, torch.bfloat16)


def fills_its_storage(tensor: torch.Tensor) -> bool:
    in_memory_order = tensor.permute(sorted(range(tensor.dim()), key=lambda axis: -tensor.stride(axis)))
    return bool(in_memory_order.is_contiguous() and tensor.nbytes == tensor.untyped_storage().nbytes())


def address_range(tensor: torch.Tensor) -> range:
    """From the tensor's first byte to its last."""
    last = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
    return range(tensor.data_ptr(), tensor.data_ptr() + (last + 1) * tensor.element_size() * (tensor.numel() > 0))


def same_bytes(a: torch.Tensor, b: torch.Tensor) -> bool:
    """Both are flat u8. Comparing them as words is several times faster."""
    if a.numel() == b.numel() > 0 and a.numel() % 8 == 0:
        a, b = a.view(torch.int64), b.view(torch.int64)
    return bool(torch.equal(a, b))


def tensors_in(tree: object) -> Iterator[torch.Tensor]:
    """Yields those among an operator's arguments or results."""
    if isinstance(tree, torch.Tensor):
        yield tree
    elif isinstance(tree, list | tuple | dict):
        for part in tree.values() if isinstance(tree, dict) else tree:
            yield from tensors_in(part)


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")
