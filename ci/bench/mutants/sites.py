"""Finds the places in compiler/ where a small mistake can be made, and writes it there behind a switch."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import tree_sitter_cpp
from tree_sitter import Language, Node, Parser

# The oracle shares ir, derived and plan, and the reports and the planted faults decide no result. The two files
# need a GPU.
FOLDERS = (".", "types", "alias", "passes", "fusion", "kernel", "memory", "tiers", "cuda", "runtime")
LEFT_OUT = ("cuda_driver.cpp", "nvrtc.cpp")
# Messages, and the checks that only refuse a program, are no part of a result either.
SAYS_NOTHING = re.compile(
    r"\W*(return )?(bad_input|internal_error|unsupported|execution_error|[\w.>-]*\.(made|refused))\("
)

BOUNDS = {"<": "<=", "<=": "<", ">": ">=", ">=": ">"}
OPERATORS = {"+": "-", "-": "+", "*": "+", "/": "%", "%": "/", "==": "!=", "!=": "=="}


def both_ways(*pairs: tuple[str, str]) -> dict[str, str]:
    return {a: b for pair in pairs for a, b in (pair, pair[::-1])}


FUNCTIONS = both_ways(
    ("std::min", "std::max"), ("std::ranges::any_of", "std::ranges::all_of"), ("ceil_div", "floor_div")
)
ENUMERATORS = both_ways(("Lt", "Le"), ("Min", "Max"), ("Add", "Sub"), ("And", "Or"), ("Eq", "Ne"), ("Floor", "Ceil"))
FIELDS = both_ways(
    *(("shape", "strides"), ("reads", "writes"), ("first", "second"), ("front()", "back()"), ("params", "results")),
    *(("offset", "bytes"), ("size", "stride"), ("begin", "end"), ("low", "high")),
)
SWITCHES = "::fuseproof::mutants"


@dataclass(frozen=True)
class Mutant:
    file: str
    line: int
    span: tuple[int, int]
    kind: str
    change: str
    # It is C++, with @ for the mutant's number.
    replacement: str
    # It depends on the text and not on its place, so a mutant stays in its half while the compiler changes.
    digest: str = ""

    @property
    def half(self) -> str:
        return ("tuning", "held-out")[int(self.digest[-1], 16) % 2]

    @property
    def target(self) -> str:
        return "cuda-host" if self.file.startswith(("compiler/cuda/", "compiler/runtime/")) else "sim"

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.kind}: {self.change}"


Change = tuple[Node, str, str, str]


def text_of(node: Node | None) -> str:
    return node.text.decode() if node and node.text else ""


def swapped(forms: tuple[str, str], operands: list[str]) -> str:
    params = ", ".join(f"auto& {name}_" for name in "ab"[: len(operands)])
    lambdas = [f"[]({params}) -> decltype(({form})) {{ return {form}; }}" for form in forms]
    return f"{SWITCHES}::swapped(@, {', '.join(lambdas + operands)})"


def either(real: str, other: str) -> str:
    return f"({SWITCHES}::strikes(@) ? {other} : {real})"


def forced(node: Node, to: bool) -> Change:
    word = str(to).lower()
    return (
        node,
        "condition dropped",
        f"{word} for {text_of(node)}",
        f"{SWITCHES}::forced(@, ({text_of(node)}), {word})",
    )


def of_binary(node: Node) -> Iterator[Change]:
    left, operator, right = (node.child_by_field_name(field) for field in ("left", "operator", "right"))
    sign = text_of(operator)
    if sign in ("&&", "||"):
        yield from (forced(side, sign == "&&") for side in (left, right) if side)
    for table, kind in ((BOUNDS, "bound off by one"), (OPERATORS, "operator swapped")):
        if sign in table and "nullptr" not in text_of(right):
            forms = f"a_ {sign} b_", f"a_ {table[sign]} b_"
            yield node, kind, f"{table[sign]} in {text_of(node)}", swapped(forms, [text_of(left), text_of(right)])


def of_field(node: Node) -> Iterator[Change]:
    owner, field = text_of(node.child_by_field_name("argument")), text_of(node.child_by_field_name("field"))
    if node.parent and node.parent.type == "call_expression":
        node, field = node.parent, text_of(node.parent).rpartition(".")[2]
    # A part of a temporary would not outlive the call that chooses it.
    if field in FIELDS and "(" not in owner and text_of(node) == f"{owner}.{field}":
        yield (
            node,
            "field swapped",
            f"{FIELDS[field]} in {text_of(node)}",
            swapped((f"a_.{field}", f"a_.{FIELDS[field]}"), [owner]),
        )


def changes_at(node: Node) -> Iterator[Change]:
    text, parent = text_of(node), node.parent.type if node.parent else ""
    if node.type == "binary_expression":
        yield from of_binary(node)
    elif node.type == "field_expression":
        yield from of_field(node)
    elif node.type == "call_expression" and (name := text_of(node.child_by_field_name("function"))) in FUNCTIONS:
        yield (
            node,
            "operator swapped",
            f"{FUNCTIONS[name]} in {text}",
            either(text, text.replace(name, FUNCTIONS[name], 1)),
        )
    elif node.type in ("identifier", "qualified_identifier") and parent == "argument_list":
        if (name := text.rpartition(":")[2]) in ENUMERATORS:
            other = text.removesuffix(name) + ENUMERATORS[name]
            yield node, "operator swapped", f"{other} for {text} in {text_of(node.parent)}", either(text, other)
    elif text in ("0", "1", "2") and parent in ("binary_expression", "argument_list", "subscript_argument_list"):
        other = "1" if text != "1" else "0"
        yield node, "bound off by one", f"{other} for {text} in {text_of(node.parent)}", either(text, other)
    elif node.type in ("if_statement", "conditional_expression") and not text.startswith("if constexpr"):
        condition = node.child_by_field_name("condition")
        value = condition.child_by_field_name("value") if condition and node.type == "if_statement" else condition
        if value and value.type != "declaration":
            yield forced(value, False)
    elif node.type == "expression_statement" and parent == "compound_statement":
        yield node, "statement dropped", text, f"if (!{SWITCHES}::strikes(@)) {{ {text} }}"


def walk(node: Node, is_in_code: bool = False) -> Iterator[Node]:
    text = text_of(node)
    if node.type == "if_statement" and (
        SAYS_NOTHING.match(text_of(node.child_by_field_name("consequence")))
        or "planted(" in text_of(node.child_by_field_name("condition"))
    ):
        return
    if node.type in ("template_argument_list", "requires_expression", "ERROR") or (
        is_in_code and SAYS_NOTHING.match(text)
    ):
        return
    if is_in_code and "planted(" not in text:
        yield node
    for child in node.children:
        yield from walk(child, is_in_code or node.type == "compound_statement")


def all_mutants(root: Path) -> Iterator[Mutant]:
    parser = Parser(Language(tree_sitter_cpp.language()))
    for path in sorted(file for folder in FOLDERS for file in (root / "compiler" / folder).glob("*.cpp")):
        file = path.relative_to(root).as_posix()
        seen: Counter[str] = Counter()
        for site in walk(parser.parse(path.read_bytes()).root_node) if path.name not in LEFT_OUT else ():
            for node, kind, change, replacement in changes_at(site):
                change = " ".join(change.split())
                seen[change] += 1
                digest = hashlib.sha256(f"{file} {change} {seen[change]}".encode()).hexdigest()
                yield Mutant(file, node.start_point.row + 1, node.byte_range, kind, change[:160], replacement, digest)


def sample(root: Path, count: int) -> list[Mutant]:
    """The mutants with the lowest digests, but for those that lie within or round an earlier one."""
    chosen: list[Mutant] = []
    for mutant in sorted(all_mutants(root), key=lambda mutant: mutant.digest):
        start, end = mutant.span
        if len(chosen) < count and not any(
            other.file == mutant.file and other.span[0] < end and start < other.span[1] for other in chosen
        ):
            chosen.append(mutant)
    return chosen


def mutated(root: Path, file: str, mutants: list[Mutant]) -> bytes:
    """A mutant's number is its place in the list."""
    text = (root / file).read_bytes()
    for number, mutant in sorted(enumerate(mutants), key=lambda pair: pair[1].span, reverse=True):
        if mutant.file == file:
            replacement = mutant.replacement.replace("(@", f"({number}", 1)
            text = text[: mutant.span[0]] + replacement.encode() + text[mutant.span[1] :]
    return b'#pragma clang diagnostic ignored "-Weverything"\n#include "ci/bench/mutants/switches.h"\n' + text
