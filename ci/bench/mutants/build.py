"""Compiles the mutated files as the release build does their originals, and links them in their place."""

import json
import os
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.measure import ROOT
from bench.mutants.sites import Mutant, mutated

RELEASE = ROOT / "build/release"
FOLDER = ROOT / "build/mutants"
PROGRAMS = ("fuseproof", "fuseproof_mutants", "fuseproof_conformance")


def compile_one(command: str, file: str, mutants: list[Mutant]) -> Path:
    source = FOLDER / file
    source.parent.mkdir(parents=True, exist_ok=True)
    source.write_bytes(mutated(ROOT, file, mutants))
    words = shlex.split(command)
    flags = [*words[: words.index("-o")], "-Wno-error", "-c", str(source), "-o", f"{source}.o"]
    subprocess.run(["env", "CCACHE_SLOPPINESS=pch_defines,time_macros", "ccache", *flags], cwd=RELEASE, check=True)
    return Path(f"{source}.o")


def build(mutants: list[Mutant]) -> None:
    """The programs end up in FOLDER."""
    subprocess.run([ROOT / "ci/build", *PROGRAMS], check=True, stdout=subprocess.DEVNULL)
    commands = {
        entry["file"]: entry["command"] for entry in json.loads((RELEASE / "compile_commands.json").read_text())
    }
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        files = sorted({mutant.file for mutant in mutants})
        objects = list(pool.map(lambda file: compile_one(commands[str(ROOT / file)], file, mutants), files))
    for program in PROGRAMS:
        steps = subprocess.check_output(["ninja", "-t", "commands", program], cwd=RELEASE, text=True)
        words = shlex.split(steps.splitlines()[-1].split("&&")[1])
        output = words.index("-o") + 1
        # The linker takes a library's member only for a symbol that no object has defined.
        words[output : output + 1] = [str(FOLDER / program), *map(str, objects)]
        subprocess.run(words, cwd=RELEASE, check=True)
