"""Asks Inductor's own bisector which pass, decomposition or lowering makes a program fail."""

from torch._inductor.compiler_bisector import CompilerBisector

from fuseproof.checking.eager import quietly
from fuseproof.checking.isolation import Status
from fuseproof.checking.trial import run_trial
from fuseproof.reducing.search import Failing, empty_caches, is_alike

# What the bisector's subsystems are called in a sentence. Any other is a setting that makes the failure go away.
SUBSYSTEMS = {
    "decomposition": "the decomposition of",
    "pre_grad_passes": "the pre-grad pass",
    "joint_graph_passes": "the joint-graph pass",
    "post_grad_passes": "the post-grad pass",
    "cudagraphs": "CUDA graphs:",
    "lowerings": "the lowering of",
}


def guilty_pass(failing: Failing, status: Status) -> str | None:
    """The bisector counts the passes of its own process, so the trials are not isolated from one another."""

    def works() -> bool:
        status("asking Inductor's bisector for the pass")
        outcome = run_trial(failing.program.load(), lambda phase, compiled_call=None: None)
        return not any(is_alike(found, failing.difference) for found in outcome.differences)

    try:
        with failing.program.ambient.entered(), quietly(), empty_caches():
            found = CompilerBisector.do_bisect(works)
    except RuntimeError:
        # It gives up if the failure comes and goes.
        return None
    if not found or not found.subsystem:
        return None
    if found.subsystem not in SUBSYSTEMS:
        return f"the setting {found.subsystem}"
    return f"{SUBSYSTEMS[found.subsystem]} {(found.debug_info or f'number {found.bisect_number}').strip()}"
