"""Writes a failing program as a script that needs only torch. It exits 1 until the bug is fixed."""

import math
import re
import textwrap
from dataclasses import dataclass

import torch

from fuseproof.checking.report import Difference
from fuseproof.reducing import statements
from fuseproof.reducing.inputs import DATA, Setup, literal
from fuseproof.reducing.program import Program, function_text, indented
from fuseproof.reducing.search import Failing

DATA_SUFFIX = ".inputs.pt"
CRASHED = "the process that ran the compiled code failed"


@dataclass
class Script:
    text: str
    data: dict[str, torch.Tensor]
    # Any error gives the exit status 1, so only this pattern on standard error shows that it is the right one.
    symptom: str


def _expression_for(path: str, program: Program) -> str:
    """Spells a tensor that the report names, as it is after the last call."""
    number = re.search(r" of call (\d+)", path)
    parts = re.fullmatch(
        r"(the gradient of |the storage of )?(\w+)(.*?)'*( as it is left)?",
        path.replace(number[0], "") if number else path,
    )
    if not parts:
        return "result"
    role, name, rest, _ = parts.groups()
    if name == "result":
        name = f"results[{int(number[1]) - 1}]" if number else name
    elif name in program.parameters and (call := int(number[1]) if number else 1) < len(program.calls):
        name = f"earlier[{call - 1}][{program.parameters.index(name)}]"
    if role == "the storage of ":
        return f"{name}{rest}.new_empty(0).set_({name}{rest}.untyped_storage())"
    return name + rest + ".grad" * bool(role)


def _observed(difference: Difference, program: Program) -> str:
    tensor = _expression_for(difference.tensor, program)
    if difference.kind == "sharing":
        other = _expression_for(difference.details["other"], program)
        return f"{tensor}.untyped_storage().data_ptr() == {other}.untyped_storage().data_ptr()"
    if difference.kind == "structure":
        whole = f"({', '.join(['result', *program.parameters])})"
        return f"torch.utils._pytree.tree_map_only(torch.Tensor, torch.Tensor.size, {whole})"
    if difference.kind in ("shape", "dtype", "device"):
        return f"{tensor}.{difference.kind}"
    # Where rounding moves other elements farther than the bug moves this one, it is compared alone.
    is_alone = difference.details.get("index") and "widest_bound" not in difference.details
    return tensor + (str(difference.details["index"]) if is_alone else "")


def _run_text(failing: Failing) -> str:
    program = failing.program
    arguments = ", ".join(program.parameters)
    unpacked = f"({arguments}{',' * (len(program.parameters) == 1)})"
    body = [f"[{unpacked}] = calls()"]
    if len(program.calls) > 1:
        body = [f"*earlier, {unpacked} = calls()", "results = [function(*arguments) for arguments in earlier]"]
    body.append(f"result = function({arguments})")
    has_one_output = program.result.isidentifier() and all(map(statements.only_assigns, program.body))
    if program.backward and has_one_output:
        body += [
            "torch.manual_seed(0)",
            "result.backward(torch.randn(result.shape, dtype=result.dtype).to(result.device))",
        ]
    elif program.backward:
        outputs = "result, " * (program.result != "None") + arguments
        body += [
            "outputs, weights = [], []",
            f"for seed, output in enumerate(torch.utils._pytree.tree_leaves([{outputs}])):",
            '    if getattr(output, "grad_fn", None):',
            "        torch.manual_seed(seed)",
            "        outputs.append(output)",
            "        weights.append(torch.randn(output.shape, dtype=output.dtype).to(output.device))",
            "torch.autograd.backward(outputs, weights)",
        ]
    return function_text("run", ["function"], body, _observed(failing.difference, program))


def _tolerance(difference: Difference) -> str:
    """The bound is rounded up to two digits, or to as many as keep the wrong element outside it."""
    bound = difference.details.get("widest_bound", difference.details["bound"])
    if not bound:
        return "0"
    for digits in range(2, 17):
        unit = 10 ** (math.floor(math.log10(bound)) - digits + 1)
        if (rounded := math.ceil(bound / unit) * unit) < difference.details.get("error_size", math.inf):
            return f"{rounded:.{digits}g}"
    return repr(bound)


def _assertion(difference: Difference) -> tuple[list[str], str]:
    if difference.kind in ("value", "gradient"):
        tolerance = _tolerance(difference)
        why = ["# The tolerance is several times what rounding can explain."] * (tolerance != "0")
        check = f"torch.testing.assert_close(run(compiled), expected, rtol=0, atol={tolerance}, equal_nan=True)"
        return ["expected = run(fn)", *why, check], "AssertionError"
    if difference.kind in ("error", "crash"):
        return ["run(fn)", "run(compiled)"], difference.details.get("error", "")
    if difference.kind == "missing error":
        complaint = 'raise AssertionError("eager mode raises an error, and the compiled code does not")'
        quiet = ["try:", "    run(compiled)", "except Exception:", "    pass", "else:", f"    {complaint}"]
        return ["try:", "    run(fn)", "except Exception:", indented(quiet)], "AssertionError"
    check = 'assert actual == expected, f"compiled: {actual}, eager: {expected}"'
    return ["expected, actual = run(fn), run(compiled)", check], "AssertionError"


def _compilation(program: Program, head: list[str]) -> str:
    options = dict(program.options)
    words = ["fn"]
    if callable(backend := options.get("backend")):
        name = getattr(backend, "__name__", type(backend).__name__)
        head.append(f"from {backend.__module__} import {name}")
        words.append(f"backend={name}")
        del options["backend"]
    words += [f"{name}={literal(value)}" for name, value in options.items() if (name, value) != ("backend", "inductor")]
    return f"compiled = torch.compile({', '.join(words)})"


def script_of(failing: Failing, may_crash: bool, notes: list[str], settings: list[str]) -> Script:
    """`settings` are statements that configure the compiler."""
    program = failing.program
    setup = Setup(program.parameters, program.calls)
    imports = ["import pathlib"] * bool(setup.data) + ["import subprocess", "import sys"] * may_crash
    head = [*imports, *[""] * bool(imports), "import torch", *program.head_lines()]
    compilation = _compilation(program, head)
    if failing.outcome.draws:
        settings = [*settings, "torch._inductor.config.fallback_random = True"]
    if settings:
        head += ["import torch._dynamo.config", "import torch._inductor.config", "", *settings]
    if setup.data:
        head += ["", f'{DATA} = torch.load(pathlib.Path(__file__).with_suffix("{DATA_SUFFIX}"))']
    check, symptom = _assertion(failing.difference)
    if contexts := program.ambient.spelled():
        check = [f"with {', '.join(contexts)}:", indented(check)]
    main = [compilation, *check]
    if may_crash:
        symptom = f"{CRASHED}, with status -|AssertionError"
        main = [
            "# The compiled code can crash its process, so it runs in another.",
            'if sys.argv[1:] != ["child"]:',
            '    status = subprocess.run([sys.executable, __file__, "child"]).returncode',
            f'    sys.exit(f"{CRASHED}, with status {{status}}" if status else 0)',
            *main,
        ]
    printable = ("".join(each if each.isprintable() else " " for each in note) for note in notes)
    comment = [
        line for note in printable for line in textwrap.wrap(note, 120, initial_indent="# ", subsequent_indent="#   ")
    ]
    parts = ["\n".join([*comment, *head]), program.functions_text(setup), _run_text(failing), "\n".join(main)]
    return Script("\n\n\n".join(parts) + "\n", setup.data, symptom)
