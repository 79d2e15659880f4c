"""Which PyTorch this is, and what code its compiler makes on this machine."""

import platform
import zlib
from pathlib import Path

import torch

from fuseproof.target import Target


def fingerprint() -> str:
    """A rebuild or an edit may keep the version and the revision, and conda's builds have no revision."""
    root = Path(torch.__file__).parent
    checksum = zlib.crc32(torch.__config__.show().encode())
    for file in sorted(root.rglob("*.py")):
        checksum = zlib.crc32(file.read_bytes(), checksum)
    # The libraries are too large to read at every start.
    sizes = [file.stat().st_size for file in sorted(root.glob("lib/*")) if file.is_file()]
    return f"{zlib.crc32(repr(sizes).encode(), checksum):08x}"


def inductors_instruction_set(target: Target) -> str:
    from torch._inductor import config, cpu_vec_isa

    with config.patch(target.inductor):
        picked = cpu_vec_isa.pick_vec_isa()
    return "scalar" if picked is cpu_vec_isa.invalid_vec_isa else str(picked)


def why_not_vectorised(target: Target) -> str | None:
    """Inductor writes scalar code when its trial kernel does not build or load, and does not say so."""
    from torch._inductor import config

    capability = torch.backends.cpu.get_cpu_capability()
    with config.patch(target.inductor):
        is_chosen = config.cpp.simdlen is not None or config.cpp.vec_isa_ok is not None
    if is_chosen or capability in ("DEFAULT", "NO AVX") or inductors_instruction_set(target) != "scalar":
        return None
    return (
        f"Inductor falls back to scalar code though this CPU has {capability}, since its trial kernel does not build "
        "or load. With conda's PyTorch the cause is that libsleef.so is not loaded globally; ci/install-torch makes or "
        "repairs one that works. To test the scalar code, give --target-option inductor.cpp.simdlen=1"
    )


def description(target: Target) -> str:
    facts = [
        f"git {torch.version.git_version.lower()}",
        f"files {fingerprint()}",
        f"Python {platform.python_version()}",
        platform.machine(),
        target.device,
    ]
    if target.device == "cpu":
        facts.append(f"eager {torch.backends.cpu.get_cpu_capability().lower()}")
    if target.is_inductor_on_cpu:
        facts.append(f"Inductor {inductors_instruction_set(target) if target.builds_cpp else 'interpreted'}")
    return f"torch {torch.__version__} ({', '.join(facts)})"
