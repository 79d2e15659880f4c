"""Where a tensor lies."""

import torch


def storage_id(tensor: torch.Tensor) -> int:
    return int(tensor.untyped_storage()._cdata)


def place_of(tensor: torch.Tensor) -> tuple[object, ...]:
    return storage_id(tensor), tensor.dtype, tensor.shape, tensor.stride(), tensor.storage_offset()


def whole_storage(tensor: torch.Tensor, dtype: torch.dtype = torch.uint8) -> torch.Tensor:
    return torch.empty(0, dtype=dtype, device=tensor.device).set_(tensor.untyped_storage())
