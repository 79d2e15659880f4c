"""The language's operators, read from the table that the C++ is built from."""

import re
from dataclasses import dataclass
from importlib.resources import files

ROW = re.compile(
    r"""^FUSEPROOF_OP\(\w+,\s*"(?P<name>\w+)",\s*(?P<support>\w+),\s*(?P<family>\w+),\s*\w+,\s*\w+,\s*
        (?P<in_place>true|false),\s*"(?P<params>[^"]*)"\)""",
    re.MULTILINE | re.VERBOSE,
)


@dataclass(frozen=True)
class OperatorInfo:
    name: str
    family: str
    has_in_place_form: bool
    # Each parameter has its kind, such as "Tensor" or "ints".
    params: dict[str, str]

    @property
    def spellings(self) -> list[str]:
        """The names under which it stands in a program."""
        if self.family == "Write":
            return [f"{self.name}_"]
        return [self.name, f"{self.name}_"] if self.has_in_place_form else [self.name]


def read_operators(table: str) -> dict[str, OperatorInfo]:
    """Those that only a compiler writes are left out."""
    rows = list(ROW.finditer(table))
    if len(rows) != table.count("\nFUSEPROOF_OP("):
        raise ValueError("a row of ops.def is not in the form that its first lines give")
    return {
        row["name"]: OperatorInfo(
            row["name"],
            row["family"],
            row["in_place"] == "true",
            {name: kind for kind, name in re.findall(r"(\w+)\?? (\w+)[^,]*", row["params"])},
        )
        for row in rows
        if row["support"] != "Internal"
    }


OPERATORS = read_operators(files(__package__).joinpath("ops.def").read_text(encoding="utf-8"))


def names_in(*families: str) -> set[str]:
    return {name for name, info in OPERATORS.items() if info.family in families}
