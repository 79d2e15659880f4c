"""What the tests of the command line share: the paths, and the fixtures that run the binary and write workers.

FUSEPROOF_BINARY names the binary, and the other programs of its build are found beside it.
"""

import json
import os
import shlex
import shutil
import subprocess
import textwrap
import time
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
BINARY = Path(os.environ.get("FUSEPROOF_BINARY", ROOT / "build/release/bin/fuseproof")).absolute()
PROGRAMS = BINARY.parent

CI = ROOT / "ci"
CORPUS = ROOT / "corpus"
DOCS = ROOT / "docs"
README = ROOT / "README.md"
PYTHON_PACKAGE = ROOT / "python"
PYTHON_TOOLS = ROOT / "build/python-tools"
TORCH_PYTHON = Path(os.environ.get("FUSEPROOF_PYTHON") or ROOT / "build/torch/bin/python")
COMPILERS_PYTHON = ROOT / "build/compilers/bin/python"
PRODUCT_SOURCES = [ROOT / name for name in ("compiler", "oracle", "fuzz", "cli")]
EXAMPLE_WORKER = ROOT / "fuzz/outside/example_worker.py"
SWAP = CORPUS / "reported/swap-through-clone.fuse"
EDGE_PLANS = CORPUS / "plans/edges"
XLA_SAMPLES = CORPUS / "plans/xla"

# No test measures time. This limit only turns a hang into a failure that names its command.
HANG_SECONDS = 1200
SKIPPED_FOR_CTEST = 77


def split(words):
    """A string is split as a shell would split it, and a path stays one word."""
    return [part for word in words for part in (shlex.split(word) if isinstance(word, str) else [str(word)])]


def run(*words, status=0, input="", env=None, **options):
    """Runs a program, and asserts that it exits with `status`, or with any one of a tuple."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": HANG_SECONDS} | options
    if "stdin" not in options:
        options["input"] = input
    done = subprocess.run(split(words), env=os.environ | (env or {}), encoding="utf-8", errors="replace", **options)
    allowed = status if isinstance(status, tuple) else (status,)
    assert done.returncode in allowed, f"{shlex.join(done.args)}\n{done.stdout}\n{done.stderr}"
    return done


def shell(line, **options):
    """Runs a line as a user would who has pasted it."""
    return run("bash -c", shlex.quote(line), **options)


class Fuseproof:
    """Runs the binary. Every form takes the options of `run`, and so asserts the exit status."""

    def __init__(self):
        self.started = []

    def __call__(self, *words, **options):
        """Adds --json, and returns the parsed answer."""
        return json.loads(self.text(*words, "--json", **options))

    def text(self, *words, **options):
        return run(BINARY, *words, **options).stdout

    def error(self, *words, status=2, **options):
        return run(BINARY, *words, status=status, **options).stderr

    def repeat(self, command, status=1):
        """Runs a command that the binary has suggested, and returns the parsed answer."""
        return json.loads(shell(f"{command} --json", status=status).stdout)

    def start(self, *words):
        """Starts a command with --json in the background. `finish` returns its answer."""
        process = subprocess.Popen(split([BINARY, *words, "--json"]), stdout=subprocess.PIPE, text=True)
        self.started.append(process)
        return process

    def finish(self, process, status=0):
        answer, _ = process.communicate(timeout=HANG_SECONDS)
        assert process.returncode == status, answer
        return json.loads(answer)


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    """The test runs in an empty folder, with the build's programs on the PATH and no GPU in sight."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(PROGRAMS), prepend=os.pathsep)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    return tmp_path


@pytest.fixture
def fuseproof(workspace):
    runner = Fuseproof()
    yield runner
    for process in runner.started:
        process.kill()
        process.wait()
        process.stdout.close()


WORKER = """\
#!/usr/bin/env python3
import json, operator, os, sys, time
import example

memory = set()

def has(request, op):
    return f'"op": "{{op}}"' in json.dumps(request)

def answer(request):
    cases = request.get("cases", [])
{before}
    reply = example.answer(request)
    results = reply.get("results", [])
{after}
    return reply

for line in sys.stdin:
    print(json.dumps(answer(json.loads(line))), flush=True)
"""
WRONG_NEG = 'example.POINTWISE["neg"] = abs'
DIES_ON_NEG = 'if has(cases, "neg"): os._exit(9)'
NEG_CASE = "graph(%x: i64[3], %y: i64[3]) { %c = clone(%x) add_(%x, %y) %n = neg(%c) %s = sub(%n, %x) return %s }\n"


@pytest.fixture
def worker(workspace):
    """Writes the example worker with some Python run `before` or `after` it answers, and returns its --target flag."""
    shutil.copy(EXAMPLE_WORKER, "example.py")

    def make(name, before="", after=""):
        before, after = (textwrap.indent(textwrap.dedent(code), "    ") for code in (before, after))
        script(name, WORKER.format(before=before, after=after))
        return f"--target {shlex.quote(f'./{name}')}"

    return make


def write(path, content):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def script(path, text):
    path = write(path, text)
    path.chmod(0o755)
    return path.absolute()


def make_built_checkout(folder):
    """Makes a folder in which the scripts of ci/ find the binary under test, and neither build nor install."""
    folder = Path(folder).absolute()
    shutil.copytree(CI, folder / "ci")
    for name in ("build", "install", "python-tools"):
        script(folder / "ci" / name, "#!/bin/sh\n")
    script(folder / "build/release/bin/fuseproof", f'#!/bin/sh\nexec {shlex.quote(str(BINARY))} "$@"\n')
    (folder / "build/python-tools").symlink_to(PYTHON_TOOLS)
    return folder


def replaced(text, old, new):
    """An edit that no longer applies would leave a test checking the unedited file, so it is an error."""
    assert old in text
    return text.replace(old, new)


def files_in(folder, pattern="**/*"):
    folder = Path(folder)
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.glob(pattern) if file.is_file()}


def alarms(answer):
    """The oracle and the kind of each alarm of a check, a reduction or a finding."""
    return [(alarm["oracle"], alarm["kind"]) for alarm in answer["alarms"]]


def breach(answer):
    """The obligation that an unsafe plan breaks, and the hazard."""
    assert answer["verdict"] == "unsafe"
    return answer["witness"]["obligation"], answer["witness"]["hazard"]


def tally(answer):
    """The counts of a replay that are not zero."""
    statuses = ("passed", "expected", "failed", "invalid", "unknown", "skipped")
    return {status: answer[status] for status in statuses if answer[status]}


def saved_command(finding):
    """The last line of a finding's report, which is the command that repeats it."""
    return Path(finding["folder"], "finding.txt").read_text().splitlines()[-1]


def wait_until(condition):
    deadline = time.monotonic() + HANG_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)


def pytest_sessionfinish(session, exitstatus):
    """CTest would otherwise show a module as passed when all its tests were skipped."""
    outcomes = session.config.pluginmanager.get_plugin("terminalreporter").stats
    if exitstatus == pytest.ExitCode.OK and outcomes.get("skipped") and not outcomes.get("passed"):
        session.exitstatus = SKIPPED_FOR_CTEST
