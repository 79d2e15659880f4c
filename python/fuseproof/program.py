"""A case, as the target protocol sends it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]

TORCH_DTYPES = {
    "bool": "bool",
    "u8": "uint8",
    "i8": "int8",
    "i32": "int32",
    "i64": "int64",
    "f16": "float16",
    "bf16": "bfloat16",
    "f32": "float32",
    "f64": "float64",
}
DTYPE_BYTES = {"bool": 1, "u8": 1, "i8": 1, "i32": 4, "i64": 8, "f16": 2, "bf16": 2, "f32": 4, "f64": 8}


def dense_strides(shape: list[int]) -> list[int]:
    strides = [1] * len(shape)
    for axis in reversed(range(len(shape) - 1)):
        strides[axis] = strides[axis + 1] * max(shape[axis + 1], 1)
    return strides


@dataclass
class Type:
    dtype: str
    shape: list[int]
    strides: list[int]


@dataclass
class Tensor(Type):
    """One at the boundary of a call. The offset is in elements of its own dtype."""

    storage: int
    offset: int


@dataclass
class Storage:
    dtype: str
    data: bytes


@dataclass
class Call:
    storages: list[Storage]
    inputs: list[Tensor]
    numbers: list[bool | int | float]


@dataclass(eq=False)
class Value:
    name: str
    types: list[Type]  # One for each call.


@dataclass(frozen=True)
class DType:
    name: str


@dataclass(frozen=True)
class Number:
    """A number that a custom operator or the graph is passed."""

    name: str


@dataclass
class Formula:
    """A number that follows from the graph's arguments."""

    op: str
    operands: list[Any]


@dataclass
class Block:
    params: list[Value]
    statements: list[Statement]
    results: list[Value]

    def walk(self, into_operators: bool = False) -> Iterator[Statement]:
        for statement in self.statements:
            yield statement
            for block in statement.blocks:
                yield from block.walk(into_operators)
            if statement.operator and into_operators:
                yield from statement.operator.body.walk(into_operators)


@dataclass
class Operator:
    name: str
    param_types: dict[str, str]
    body: Block


@dataclass(eq=False)
class Statement:
    op: str
    args: dict[str, Any]
    defaults: set[str]  # The arguments that have their default.
    results: list[Value]
    blocks: list[Block] = field(default_factory=list)
    operator: Operator | None = None
    line: int = 0

    @property
    def is_in_place(self) -> bool:
        return self.op.endswith("_")

    def destinations(self) -> list[Value]:
        written: Any
        if self.op == "batch_norm":
            written = [self.args["running_mean"], self.args["running_var"]] if self.args["training"] else []
        else:
            written = self.args["self"] if self.is_in_place else self.args.get("out") if not self.operator else None
        return [value for value in (written if isinstance(written, list) else [written]) if value is not None]

    def operands(self) -> list[Value]:
        leaves = [leaf for arg in self.args.values() for leaf in (arg if isinstance(arg, list) else [arg])]
        return [leaf for leaf in leaves if isinstance(leaf, Value)]


@dataclass
class Case:
    graph: Block
    calls: list[Call]
    spelling: int
    numbers: dict[str, str]  # The graph takes these after its tensors, each with its type.
    options: dict[str, str]

    def leaves(self) -> set[Value]:
        """The parameters by which a gradient is taken."""
        return {leaf for each in self.graph.statements if each.op == "grad" for leaf in each.args["inputs"]}

    def has(self, op: str) -> bool:
        return any(statement.op == op for statement in self.graph.walk(into_operators=True))


def read_argument(json: object, scope: dict[str, Value]) -> Any:  # noqa: ANN401
    match json:
        case list(items):
            return [read_argument(item, scope) for item in items]
        case {"value": name}:
            return scope[name]
        case {"float": text}:
            return float(text)
        case {"dtype": name}:
            return DType(name)
        case {"number": name}:
            return Number(name)
        case {"apply": op, "to": operands}:
            return Formula(op, read_argument(operands, scope))
    return json


def define(values: list[Json], scope: dict[str, Value]) -> list[Value]:
    defined = [Value(value["name"], [Type(**type_) for type_ in value["types"]]) for value in values]
    scope.update((value.name, value) for value in defined)
    return defined


def read_statement(json: Json, scope: dict[str, Value]) -> Statement:
    args = {name: read_argument(arg, scope) for name, arg in json["args"].items()}
    blocks = [read_block(block, scope) for block in json.get("blocks", [])]
    statement = Statement(json["op"], args, set(json["defaults"]), define(json["results"], scope), blocks)
    statement.line = json["line"]
    if operator := json.get("operator"):
        param_types = {param["name"]: param["type"] for param in operator["params"]}
        statement.operator = Operator(operator["name"], param_types, read_block(operator["body"], {}))
    return statement


def read_block(json: Json, scope: dict[str, Value]) -> Block:
    params = define(json["params"], scope)
    statements = [read_statement(statement, scope) for statement in json["statements"]]
    return Block(params, statements, [scope[name] for name in json["results"]])


def read_storages(storages: list[Json]) -> list[Storage]:
    return [Storage(storage["dtype"], bytes.fromhex(storage["bytes"])) for storage in storages]


def read_call(json: Json) -> Call:
    inputs = [Tensor(**x) for x in json["inputs"]]
    return Call(read_storages(json["storages"]), inputs, read_argument(json.get("numbers", []), {}))


def read_case(json: Json) -> Case:
    calls = list(map(read_call, json["calls"]))
    numbers = {number["name"]: number["type"] for number in json["graph"].get("numbers", [])}
    return Case(read_block(json["graph"], {}), calls, json["spelling"], numbers, json["options"])
