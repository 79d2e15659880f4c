"""The values of a tensor, as statements that make it."""

import torch

from fuseproof.emit.literals import shortest_text
from fuseproof.exporting.writer import BlockWriter, Name, dtype_name

# So many digits always read back as the same number.
DIGITS = {torch.float16: 5, torch.bfloat16: 4}
MOST_VALUES_OF_A_MASK = 10
QUANTILES = 1024
BITS = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


def flattened(data: torch.Tensor) -> torch.Tensor:
    return data.detach().cpu().flatten()


def bits_of(flat: torch.Tensor) -> torch.Tensor:
    """These tell -0.0 from 0.0, and a NaN equals itself."""
    return flat.view(BITS[flat.element_size()])


def is_uniform(data: torch.Tensor) -> bool:
    bits = bits_of(flattened(data))
    return bits.numel() > 1 and bool((bits == bits[0]).all())


def is_like_a_mask(data: torch.Tensor) -> bool:
    """What such a tensor means lies in where its few values stand."""
    bits = bits_of(flattened(data))
    return all(len(part.unique()) <= MOST_VALUES_OF_A_MASK for part in (bits[:QUANTILES], bits))


def literal(number: float, dtype: torch.dtype) -> str:
    if dtype in DIGITS:
        return repr(float(f"{number:.{DIGITS[dtype]}g}"))
    return shortest_text(number, "f32") if dtype == torch.float32 and abs(number) < 1e38 else repr(number).lower()


def add_listed(block: BlockWriter, data: torch.Tensor, wish: str) -> Name:
    """A fresh, contiguous tensor with just those values."""
    dtype_name(data.dtype)
    shape, flat = list(data.shape), flattened(data)
    if is_uniform(flat):
        return block.add("full", shape, flat[0].item(), dtype=data.dtype, wish=wish)
    if data.is_floating_point() and flat.numel() > QUANTILES and is_like_a_mask(flat):
        bits, positions = bits_of(flat).unique(return_inverse=True)
        picks = add_listed(block, positions.int(), f"{wish}_picks")
        return add_picked(block, bits.view(data.dtype), picks, shape, wish)
    listed = ", ".join(literal(number, data.dtype) for number in flat.tolist())
    return block.add("tensor", Name(f"[{listed}]"), shape=shape, dtype=data.dtype, wish=wish)


def add_picked(block: BlockWriter, values: torch.Tensor, picks: Name, shape: list[int], wish: str) -> Name:
    flat = block.add("index_select", add_listed(block, values, f"{wish}_values"), 0, picks, wish=f"{wish}_flat")
    return block.add("view", flat, shape, wish=wish)


def add_drawn(block: BlockWriter, data: torch.Tensor, wish: str) -> Name:
    """Random numbers from the tensor's own values, so that they keep its range, its signs and its spread."""
    flat = flattened(data)
    sample = flat[torch.randint(flat.numel(), [QUANTILES * 64], generator=torch.Generator().manual_seed(0))]
    block.lines.append("# Too many to list: these are drawn at random from the values of the real tensor.")
    picks = block.add(
        "randint", 0, QUANTILES, [flat.numel()], dtype=torch.int32, seed=len(block.lines), wish=f"{wish}_picks"
    )
    return add_picked(block, sample.sort().values[32::64], picks, list(data.shape), wish)
