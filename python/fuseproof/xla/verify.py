"""`fuseproof.verify` for a jitted function: XLA compiles each call into a dump, and the binary proves that."""

import contextlib
import json
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
from jax.experimental.compilation_cache import compilation_cache

from fuseproof import UnsupportedError
from fuseproof.checking.subject import Call
from fuseproof.launcher import find_binary
from fuseproof.verifying.proof import Proof
from fuseproof.xla import dumping, gpus

COUNTS = ("modules", "steps", "reads", "writes", "values")


@contextlib.contextmanager
def _really_compiling() -> Iterator[None]:
    """An executable that comes from the persistent cache leaves no dump."""
    was_enabled = jax.config.jax_enable_compilation_cache
    try:
        jax.config.update("jax_enable_compilation_cache", False)
        compilation_cache.reset_cache()
        yield
    finally:
        jax.config.update("jax_enable_compilation_cache", was_enabled)
        compilation_cache.reset_cache()


def _lowered(function: Any, call: Call, device: str | None) -> Any:
    arguments = call.args, call.kwargs
    if device == "cuda" and jax.default_backend() != "gpu":
        arguments = gpus.on_absent_gpus(arguments)
    return function.lower(*arguments[0], **arguments[1])


def _device_of(lowered: Any) -> str:
    # JAX has no public way to ask what a computation was lowered for.
    return str(lowered._lowering._platforms[0])


def _source_line(module: str, step: str) -> str | None:
    """The module's tables lead from an instruction to a frame, and from there to a file and a line."""
    frame = re.search(rf"%{re.escape(step)} = .*stack_frame_id=(\d+)", module)
    place = frame and re.search(rf"^{frame[1]} {{file_location_id=(\d+)", module, re.MULTILINE)
    line = place and re.search(rf"^{place[1]} {{file_name_id=(\d+) \S+ line=(\d+)", module, re.MULTILINE)
    file = line and re.search(rf'^{line[1]} "(.*)"$', module, re.MULTILINE)
    return f"{file[1]}:{line[2]}" if file and line else None


def _prove(dump: Path, binary: str) -> Proof:
    page = dump / "page.html"
    command = [binary, "verify", str(dump)]
    done = subprocess.run([*command, "--json", "--html", page], capture_output=True, encoding="utf-8", errors="replace")
    if not page.exists():
        raise UnsupportedError(f"the dump of jax {jax.__version__} cannot be read: {done.stderr.strip()[:500]}")
    answer = json.loads(done.stdout)
    verdict = {key: answer[key] for key in ("verdict", "reason", "witness") if key in answer}
    checked = {key: answer.get("checked", {}).get(key, 0) for key in COUNTS}
    lines = [answer["verdict"], *([answer["reason"]] if "reason" in answer else [])]
    if witness := answer.get("witness"):
        call = next(module["name"] for module in answer["modules"] if module.get("witness") == witness).split("/")[0]
        source = _source_line(dumping.texts_in(dump / call)["module"], witness.get("step", ""))
        witness |= {"where": call, "lines": [source] if source else []}
        lines += [f"in {call}, {witness['obligation']} ({witness['hazard']}): {witness['explanation']}"]
        lines += [f"{witness['step']} comes from {source}"] if source else []
    if answer["verdict"] == "safe":
        lines += ["checked the buffer assignment: " + ", ".join(f"{key} {count}" for key, count in checked.items())]
        lines += [f"assumed: {assumption}" for assumption in answer["assumed"]]
    text = "\n  ".join(lines)
    return Proof(
        **verdict,
        obligations={"memory": verdict},
        assumed=answer["assumed"],
        checked=checked,
        text=text,
        _page=page.read_text("utf-8"),
    )


def verify_jitted(function: Any, calls: list[Call], device: str | None, options: dict[str, object]) -> Proof:
    if device not in (None, "cpu", "cuda"):
        raise ValueError(f"device is 'cpu' or 'cuda', and not {device!r}")
    if not (binary := find_binary()):
        raise UnsupportedError("the proof is made by the fuseproof binary, which is neither installed nor on the PATH")
    start = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder, _really_compiling():
        for number, call in enumerate(calls, 1):
            lowered = _lowered(function, call, device)
            found = _device_of(lowered)
            if device not in (None, found):
                raise ValueError(
                    f"call {number} is compiled for {found}, since none of its arguments is an array for {device}"
                )
            is_absent = found == "cuda" and jax.default_backend() != "gpu"
            dump = Path(folder, f"call {number}")
            dumping.compile_into(dump, lowered, (gpus.OPTIONS if is_absent else {}) | options)
            if not dumping.texts_in(dump)["module"]:
                raise UnsupportedError(f"jax {jax.__version__} wrote no dump for call {number}")
        compiled = time.perf_counter()
        proof = _prove(Path(folder), binary)
    proof.function, proof.calls, proof.device = getattr(function, "__name__", "function"), len(calls), found
    proof.jax_version = jax.__version__
    proof.seconds = {"compiling": compiled - start, "proving": time.perf_counter() - compiled}
    return proof
