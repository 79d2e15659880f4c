"""The worker of `--target jax`."""

import tempfile
import warnings
from pathlib import Path
from typing import Any

from fuseproof.functional.arrays import RefusedError
from fuseproof.functional.script import script_text, source_of
from fuseproof.functional.worker import FunctionalWorker, arrays_of, first_line, result_of
from fuseproof.program import Case, Json
from fuseproof.xla import dumping
from fuseproof.xla.emit import WHOLE, Function

RELAXATIONS = [
    "unsigned-zeros",
    "reciprocals",
    "polynomials",
    "reciprocal-division",
    "regrouping",
    "flushed-subnormals",
]


def compiler_options(case: Case) -> dict[str, object]:
    return {"xla_disable_hlo_passes": case.options["disable"]} if "disable" in case.options else {}


class JaxWorker(FunctionalWorker):
    name = "jax"
    stages = {"JAX op by op": RELAXATIONS, "XLA": RELAXATIONS}
    whole = WHOLE
    lacks = set()
    cost = 0.05
    options = {"disable": ["algsimp", "fusion", "constant_folding"]}

    def load(self) -> str:
        from fuseproof.xla import runner

        warnings.filterwarnings("ignore")
        return runner.VERSION

    def run_case(self, case: Case, stage: str) -> Json:
        import jax

        from fuseproof.xla import runner

        function, scope = Function(case), dict(vars(runner))
        exec(function.source, scope)
        given = arrays_of(case)
        inputs = [jax.device_put(x.copy(), may_alias=False) for x in given]
        evidence: Json = {}
        try:
            compiled: Any = scope["f"]
            if stage == "XLA":
                lowered = jax.jit(compiled, donate_argnums=function.donated(), keep_unused=True).lower(*inputs)
                with tempfile.TemporaryDirectory() as folder:
                    compiled = dumping.compile_into(Path(folder), lowered, compiler_options(case))
                    evidence["xla"] = dumping.texts_in(Path(folder))
            results = runner.run(compiled, inputs)
        except Exception as error:
            raise RefusedError(first_line(error)) from error
        after = [old if x.is_deleted() else jax.device_get(x) for x, old in zip(inputs, given, strict=True)]
        count = len(case.graph.results)
        return result_of(after, results[:count], results[count:]) | evidence

    def script_for(self, case: Case, request: Json) -> str:
        function = Function(case)
        options = f", compiler_options={compiler_options(case)}" if compiler_options(case) else ""
        outputs = (
            "def outputs(stage):\n"
            f"    jitted = jax.jit(f, donate_argnums={function.donated()}, keep_unused=True{options})\n"
            '    return run(jitted if stage == "XLA" else f, copies_of(INPUTS))'
        )
        return script_text(
            case, request, self.description, [source_of(__package__, "runner.py"), function.source, outputs]
        )


def main() -> None:
    JaxWorker().serve()
