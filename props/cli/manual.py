"""Reads the examples of README.md and docs/, and makes the files that they name.

Each line of an `sh` block is a command. In a `console` block a command follows "$ ", and the lines below it are some of
what it prints. A `fuse` block is the first .fuse file that the page names after it. A `python` block is the file that
the paragraph before it says to save it as.
"""

import re
import shutil
from dataclasses import dataclass, field

from conftest import CORPUS, DOCS, EXAMPLE_WORKER, README, XLA_SAMPLES, make_built_checkout, write

PAGES = [README, *sorted(DOCS.rglob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
NOT_RUN = re.compile(
    "|".join(
        [
            # .ci/run calls these itself.
            r"^ci/(quickstart|test)$|ci/install-torch",
            # These build or install the product, which test_install.py checks.
            r"^ci/(package|wheel)|cmake --install|\bpip\b|-m venv|/bin/activate",
            # This needs JAX.
            r"^XLA_FLAGS=",
        ]
    )
)


@dataclass
class Example:
    command: str
    is_transcript: bool
    shown: list[str] = field(default_factory=list)

    @property
    def needs_pytorch(self):
        return "--target torch" in self.command or self.command.startswith("fuseproof watch")

    @property
    def needs_array_compilers(self):
        return bool(re.search(r"--(target|emit) (jax|onnx|openvino)", self.command))


def shortened(command):
    """The command without its comment, and with a second for a time that is given in minutes or hours."""
    command = re.sub(r" +# .*", "", command)
    command = re.sub(r"--time \d+[mh]", "--time 1s", command)
    return f"{command} --only corpus --out night" if command.startswith("ci/nightly") else command


def examples_of(page):
    examples = []
    for language, body in BLOCK.findall(page.read_text()):
        for line in body.replace("\\\n", "").splitlines():
            if language == "sh" and line and not line.startswith("#"):
                examples.append(Example(shortened(line), is_transcript=False))
            elif language == "console" and line.startswith("$ "):
                examples.append(Example(shortened(line[2:]), is_transcript=True))
            elif language == "console":
                examples[-1].shown.append(line)
    return [example for example in examples if not NOT_RUN.search(example.command)]


def pages_with_examples(needs_pytorch):
    return [page for page in PAGES if any(example.needs_pytorch == needs_pytorch for example in examples_of(page))]


def assert_shown_lines_were_printed(example, printed):
    for line in example.shown:
        assert line in printed, f"{example.command}\n{printed}"


def make_files_for(page, fuseproof):
    """Makes what the page takes the reader to have already, and saves the programs that it shows."""
    make_built_checkout(".")
    shutil.copytree(CORPUS, "corpus")
    shutil.copy(EXAMPLE_WORKER, "my-worker")
    shutil.copy(CORPUS / "seeds/csv/problem", "problem.csv")
    write("case.fuse", "graph(%x: i64[3]) { %y = neg(%x) return %y }\n")
    write("big.fuse", "op t::f(Tensor %x) -> () alias=pure { neg_(%x) return } graph(%x: f32[3]) { abs_(%x) t::f(%x) }")
    module = "dump/module_1.jit_train_step.cpu_after_optimizations"
    write(f"{module}.txt", (XLA_SAMPLES / "mlp/module.hlo.txt").read_text())
    write(f"{module}-buffer-assignment.txt", (XLA_SAMPLES / "mlp/buffer-assignment.txt").read_text())

    text = page.read_text()
    if "shard-0" in text:
        for shard in range(4):
            fuseproof(f"fuzz --cases 8 --shard {shard}/4 --out shard-{shard}")
    if "seed-123" in text:
        [finding] = fuseproof("fuzz --fault F01 --max-findings 1 --out planted", status=1)["findings"]
        shutil.copytree(finding["folder"], "findings/seed-123")
    for block in BLOCK.finditer(text):
        if block[1] == "fuse" and (name := re.search(r"[\w-]+\.fuse", text[block.end() :])):
            write(name[0], block[2])
        paragraph = text[: block.start()].strip().rpartition("\n\n")[2]
        if block[1] == "python" and (name := re.search(r"Save this as `(\w+\.py)`", paragraph)):
            write(name[1], block[2])
