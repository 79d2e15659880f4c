"""The programs in the folder `programs`. Each is written in f16, and measured in three dtypes."""

import re
from dataclasses import dataclass
from pathlib import Path

DTYPES = ("f16", "bf16", "f32")


@dataclass(frozen=True)
class Workload:
    name: str
    dtype: str
    program: str

    @property
    def shapes(self) -> list[list[int]]:
        """Of the parameters."""
        return [[int(size) for size in sizes.split(",")] for sizes in re.findall(r": \w+\[([\d, ]+)\]", self.program)]


def all_workloads() -> list[Workload]:
    return [
        Workload(path.stem, dtype, path.read_text().replace("f16", dtype))
        for path in sorted(Path(__file__).with_name("programs").glob("*.fuse"))
        for dtype in DTYPES
    ]
