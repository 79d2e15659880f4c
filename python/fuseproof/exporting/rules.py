"""What PyTorch runs without complaint, but the language calls an error or the reference cannot run."""

from typing import Any

import torch

from fuseproof import UnsupportedError
from fuseproof.exporting.objects import tensors_in
from fuseproof.operator_table import names_in
from fuseproof.storages import place_of, storage_id

SCATTERS = names_in("Indexed")
MOST_PRODUCTS = 1 << 33


def bytes_under(tensor: torch.Tensor, marks: torch.Tensor) -> torch.Tensor:
    """`marks` has an element for each byte of the tensor's storage."""
    size = tensor.element_size()
    strides = [stride * size for stride in tensor.stride()]
    return marks.as_strided([*tensor.shape, size], [*strides, 1], tensor.storage_offset() * size)


def require_separate_sources(op: str, arguments: dict[str, Any]) -> None:
    target, *sources = tensors_in(arguments)
    for source in sources:
        is_the_same_view = place_of(source) == place_of(target) and op not in SCATTERS
        if storage_id(source) != storage_id(target) or is_the_same_view:
            continue
        marks = torch.zeros(target.untyped_storage().nbytes(), dtype=torch.bool, device="cpu")
        bytes_under(target, marks).fill_(True)
        if bytes_under(source, marks).any():
            raise UnsupportedError(
                "it reads elements that it also writes, so its result is undefined; clone the source"
            )


def require_one_value_for_each_index(op: str, arguments: dict[str, Any], result: torch.Tensor) -> None:
    """Where two different values went to one place, one of them cannot be read back."""
    if op == "index_put" and not arguments.get("accumulate"):
        stored, found = arguments["values"], torch.ops.aten.index(result, arguments["indices"])
    elif op == "index_copy":
        stored, found = arguments["source"], result.index_select(arguments["dim"], arguments["index"])
    elif op == "scatter" and "src" in arguments and "reduce" not in arguments and arguments["index"].numel() > 1:
        found = result.gather(arguments["dim"], arguments["index"])
        stored = arguments["src"][tuple(map(slice, found.shape))]
    else:
        return
    stored = stored.to(found.device)
    if bool(((stored != found) & (stored == stored)).any()):
        raise UnsupportedError("it stores different values at one index, so its result is undefined")


def require_few_products(left: torch.Tensor, result: torch.Tensor) -> None:
    products = result.numel() * left.shape[-1]
    if products > MOST_PRODUCTS:
        raise UnsupportedError(
            f"it takes {products:,} products, and the reference runs at most 2^33; try smaller inputs"
        )
