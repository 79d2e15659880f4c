"""What `--target torch...` and its options stand for."""

import ast
import re
from dataclasses import dataclass, field, replace

# Each has a reproducer in corpus/relaxations.
OF_EAGER = [
    "narrow-accumulation",
    "narrow-steps",
    "uncast-means",
    "shifted-moments",
    "rounded-scalars",
    "loose-functions",
]
OF_COMPILERS = [
    *OF_EAGER,
    "dropped-casts",
    "reciprocals",
    "rounded-quotients",
    "unsigned-zeros",
    "unseen-sharing",
    "vector-forms",
    "late-scales",
    "folded-constants",
    "narrow-products",
    "fused-biases",
]
# docs/numerics.md gives the evidence for these.
OF_EAGER_ON_CUDA = ["narrow-scans", "inverted-divisors"]
OF_COMPILERS_ON_CUDA = [*OF_EAGER_ON_CUDA, "approximate-division"]

# A campaign draws some of these for a case. None is documented to change a result.
SETTINGS = {
    "dynamic": ["true", "true", "false"],
    "inductor.aggressive_fusion": ["true"],
    "inductor.allow_buffer_reuse": ["false"],
    "inductor.combo_kernels": ["true"],
    "inductor.cpp.enable_loop_tail_vec": ["false"],
    "inductor.cpp.simdlen": ["1"],
    "inductor.force_layout_optimization": ["true"],
    "inductor.force_pointwise_cat": ["true"],
    "inductor.inplace_buffers": ["false"],
    "inductor.joint_graph_constant_folding": ["false"],
    "inductor.loop_ordering_after_fusion": ["true", "false"],
    "inductor.max_fusion_size": ["2"],
    "inductor.memory_planning": ["true"],
    "inductor.padding_stride_threshold": ["4"],
    "inductor.realize_opcount_threshold": ["1"],
    "inductor.realize_reads_threshold": ["0"],
    "inductor.reorder_for_locality": ["false"],
    "inductor.reorder_for_peak_memory": ["false"],
    "inductor.unroll_reductions_threshold": ["1", "64"],
}


class UsageError(Exception):
    pass


@dataclass
class Stage:
    name: str
    # Python that turns `f` into the function to call. The worker and the scripts run the same text.
    expression: str
    relaxations: list[str]
    # TorchScript optimises a function only once it has seen it run.
    rehearsals: int = 0
    gains_from_batches: bool = False
    # Inductor's loops are interpreted and not built, and the answer has a capture to prove.
    is_interpreted: bool = False

    @property
    def compiles(self) -> bool:
        return self.expression != "f"


@dataclass
class Target:
    backend: str = "inductor"
    device: str = "cpu"
    dynamic: bool | None = None
    # Whether to work around the bugs of eager PyTorch that docs/pytorch-findings.md lists.
    workarounds: bool = True
    inductor: dict[str, object] = field(default_factory=dict)
    # A relaxation to do without, which shows why it is there.
    without: str | None = None
    is_interpreted: bool = False
    # A campaign builds the kernels of one batch in this many, and of each case that the screen suspects.
    real_every: int = 16
    proves_for_gpu: bool = False

    @property
    def uses_dynamo(self) -> bool:
        return self.backend not in ("eager", "script")

    @property
    def seconds_for_a_case(self) -> float:
        """Only the order of magnitude counts: it decides whether a campaign batches cases and keeps them small."""
        return 1 if self.uses_dynamo else 0.01

    @property
    def is_inductor_on_cpu(self) -> bool:
        return (self.backend, self.device) == ("inductor", "cpu")

    @property
    def builds_cpp(self) -> bool:
        return self.is_inductor_on_cpu and not self.is_interpreted

    def prepare_for_proof(self) -> None:
        """No kernel will be built or run, so the tensors stay on the CPU even if the schedule is for a GPU."""
        if self.backend != "inductor" or self.device not in ("cpu", "cuda"):
            raise UsageError("only Inductor can be proved, for device=cpu or device=cuda; try check")
        self.is_interpreted, self.proves_for_gpu, self.device = True, self.device == "cuda", "cpu"

    def screen(self) -> Stage:
        """Returns the stage that stands in for Inductor's real kernels."""
        last = self.stages()[-1]
        return last if self.is_interpreted else replace(last, name="interpreted Inductor", is_interpreted=True)

    def stages(self) -> list[Stage]:
        def allowed(anywhere: list[str], on_cuda: list[str]) -> list[str]:
            return [name for name in anywhere + (on_cuda if self.device == "cuda" else []) if name != self.without]

        of_eager, of_compilers = allowed(OF_EAGER, OF_EAGER_ON_CUDA), allowed(OF_COMPILERS, OF_COMPILERS_ON_CUDA)

        def compiled(name: str, backend: str) -> Stage:
            words = ["f"] if backend == "inductor" else ["f", f'backend="{backend}"']
            if self.dynamic is not None:
                words.append(f"dynamic={self.dynamic}")
            if backend == "inductor" and self.inductor:
                words.append(f"options={self.inductor}")
            return Stage(
                name,
                f"torch.compile({', '.join(words)})",
                of_compilers,
                0,
                backend == "inductor",
                backend == "inductor" and self.is_interpreted,
            )

        eager = Stage("eager", "f", of_eager)
        dynamo = compiled("Dynamo", "eager")
        aot = compiled("AOTAutograd", "aot_eager")
        return {
            "eager": [eager],
            "script": [eager, Stage("TorchScript", "torch.jit.script(f)", of_compilers, rehearsals=3)],
            "dynamo": [eager, dynamo],
            "aot_eager": [eager, dynamo, aot],
            "inductor": [eager, dynamo, aot, compiled("Inductor", "inductor")],
        }.get(self.backend, [eager, dynamo, compiled(f"the back end {self.backend}", self.backend)])


def setting_of(text: str) -> object:
    try:
        return ast.literal_eval({"true": "True", "false": "False", "none": "None"}.get(text, text))
    except (ValueError, SyntaxError):
        return text


def read_target(name: str, options: dict[str, str]) -> Target:
    target = Target(name.partition(":")[2] or "inductor" if re.fullmatch(r"torch(:[\w.-]+)?", name) else "inductor")
    if target.backend == "interpreted":
        target.backend, target.is_interpreted = "inductor", True
    for key, text in options.items():
        value = setting_of(text)
        if key == "device" and text.isidentifier():
            target.device = text
        elif key == "dynamic" and isinstance(value, bool | None):
            target.dynamic = value
        elif key == "workarounds" and isinstance(value, bool):
            target.workarounds = value
        elif key == "without" and text in OF_COMPILERS + OF_COMPILERS_ON_CUDA:
            target.without = text
        elif key == "real-every" and type(value) is int and value > 0 and target.backend == "inductor":
            target.real_every = value
        elif key.startswith("inductor.") and target.backend == "inductor":
            target.inductor[key.removeprefix("inductor.")] = value
        else:
            raise UsageError(
                f"{name} takes --target-option device=NAME, dynamic=true|false, workarounds=false, "
                f"without=RELAXATION and, for Inductor, real-every=N and inductor.SETTING=VALUE; not {key}={text}"
            )
    if target.is_interpreted and target.device != "cpu":
        raise UsageError(f"{name} interprets the loops for a CPU, and takes no device={target.device}")
    return target
