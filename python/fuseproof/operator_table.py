"""The language's operators, read from the tables that the C++ is built from."""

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
    optional: set[str]
    is_derived: bool

    @property
    def spellings(self) -> list[str]:
        """The names under which it stands in a program."""
        if self.family == "Write" or self.name in ("_foreach_copy", "_foreach_zero"):
            return [f"{self.name}_"]
        return [self.name, f"{self.name}_"] if self.has_in_place_form else [self.name]


def read_operators(file: str) -> dict[str, OperatorInfo]:
    """Those that no program may name are left out."""
    table = files(__package__).joinpath(file).read_text(encoding="utf-8")
    rows = list(ROW.finditer(table))
    if len(rows) != table.count("\nFUSEPROOF_OP("):
        raise ValueError(f"a row of {file} is not in the form that its first lines give")
    return {
        row["name"]: OperatorInfo(
            row["name"],
            row["family"],
            row["in_place"] == "true",
            {name: kind for kind, name in re.findall(r"(\w+)\?? (\w+)[^,]*", row["params"])},
            {name for param in re.findall(r"\? (\w+)|(\w+)=", row["params"]) for name in param if name},
            file == "derived.def",
        )
        for row in rows
        if row["support"] not in ("Internal", "Bounding")
    }


OPERATORS = read_operators("ops.def") | read_operators("derived.def")


def names_in(*families: str) -> set[str]:
    return {name for name, info in OPERATORS.items() if info.family in families}
