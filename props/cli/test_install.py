"""An installed tree, the Debian package and the contents of the wheel work outside the checkout.

All three are made from the build that holds FUSEPROOF_BINARY. The real wheel takes a compilation of its own, so the
nightly job builds it, and tries it with ci/internal/check-wheel.
"""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import venv
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
import tomllib

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("FUSEPROOF_BINARY", ROOT / "build/release/bin/fuseproof")).resolve().parents[1]
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
CASE = "graph(%x: f32[4, 64]) { %y = softmax(%x, 1) return %y }\n"
MANUAL = "share/doc/fuseproof"
PACKAGE = "share/fuseproof/python/fuseproof"

pytestmark = pytest.mark.skipif(
    re.search(r"^CMAKE_CXX_FLAGS_RELEASE:.*-f(sanitize|profile)", (BUILD / "CMakeCache.txt").read_text(), re.M)
    is not None,
    reason="an instrumented build links only with its own flags",
)


def run(*command, status=0, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "input": ""} | options
    done = subprocess.run(command, text=True, timeout=1200, **options)
    assert done.returncode == status, f"{command}\n{done.stdout}\n{done.stderr}"
    return done


def answer(*command, **options):
    return json.loads(run(*command, "--json", **options).stdout)


def files_in(folder):
    files = (file for file in folder.rglob("*") if file.is_file() and "__pycache__" not in file.parts)
    return {str(file.relative_to(folder)): file.read_bytes() for file in files}


@pytest.fixture(autouse=True)
def outside_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FUSEPROOF_PYTHON", raising=False)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    # Without a cache, cuda-host has to compile from what was installed.
    monkeypatch.setenv("FUSEPROOF_CACHE", "")


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tree")
    run("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved prefix")


@pytest.fixture(scope="module")
def deb_file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("deb")
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder)
    (file,) = folder.glob("*.deb")
    return file


@pytest.fixture(scope="module")
def deb(deb_file):
    run("dpkg-deb", "--extract", deb_file, deb_file.parent / "unpacked")
    return deb_file.parent / "unpacked/usr"


def new_environment(folder):
    """Returns the Python and the site-packages of a new virtual environment, which has no PyTorch."""
    venv.create(folder, symlinks=True)
    (site,) = folder.glob("lib/python*/site-packages")
    return folder / "bin/python", site


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """An environment with the files that pyproject.toml tells scikit-build-core to put in the wheel."""
    python, site = new_environment(tmp_path_factory.mktemp("an environment"))
    settings = PYPROJECT["tool"]["scikit-build"]
    for package in settings["wheel"]["packages"]:
        shutil.copytree(ROOT / package, site / Path(package).name)
    for component in settings["install"]["components"]:
        run("cmake", "--install", BUILD, "--component", component, "--prefix", site / settings["wheel"]["install-dir"])
    return python, site


@pytest.fixture
def python(environment):
    return environment[0]


@pytest.fixture
def wheel(environment):
    return environment[1] / "fuseproof"


@pytest.fixture(params=["tree", "deb", "wheel"])
def prefix(request):
    return request.getfixturevalue(request.param)


def console_script(python, name):
    """The command that does what pip's script for this entry point does."""
    module, function = PYPROJECT["project"]["scripts"][name].split(":")
    return python, "-c", f"import sys; from {module} import {function}; sys.exit({function}())"


@pytest.fixture(params=["script", "module"])
def launcher(request, python):
    return console_script(python, "fuseproof") if request.param == "script" else (python, "-m", "fuseproof")


def plant_torch(folder):
    """This `torch` only notes who imported it. The result reads back that interpreter and the worker's package."""
    (folder / "torch.py").write_text(
        "import json, pathlib, sys\n"
        "seen = [sys.executable, sys.modules['fuseproof'].__path__[0]]\n"
        "pathlib.Path(__file__).with_name('seen.json').write_text(json.dumps(seen))\n"
        "raise ImportError('this is no PyTorch')\n"
    )
    return lambda: [Path(path) for path in json.loads((folder / "seen.json").read_text())]


def test_the_binary_works(prefix):
    binary = prefix / "bin/fuseproof"
    assert run(binary, "--version").stdout.split() == ["fuseproof", PYPROJECT["project"]["version"]]
    assert answer(binary, "check", "-", "--target", "cuda-host", input=CASE)["verdict"] == "pass"
    campaign = answer(binary, "fuzz", "--seed", "1", "--cases", "50")
    assert (campaign["cases"], campaign["findings"]) == (50, [])


def test_the_binary_gives_its_package_to_another_python(prefix, tmp_path, monkeypatch):
    other, site = new_environment(tmp_path / "other")
    seen = plant_torch(site)
    monkeypatch.setenv("FUSEPROOF_PYTHON", str(other))
    run(prefix / "bin/fuseproof", "check", "-", "--target", "torch", input=CASE, status=3)
    assert seen() == [other, prefix / PACKAGE]
    assert files_in(prefix / PACKAGE) == files_in(ROOT / "python/fuseproof")


def test_no_text_names_the_checkout(prefix):
    texts = {name: content for name, content in files_in(prefix).items() if b"\0" not in content}
    assert [name for name, text in texts.items() if bytes(ROOT) + b"/" in text] == []


def relative_links(page):
    prose = re.sub(r"^```.*?^```|`[^`\n]*`", "", page.read_text(), flags=re.M | re.S)
    found = re.findall(r"""\]\(<?([^)>\s]+)|^\[[^\]]+\]: +(\S+)|\b(?:src|href)="([^"]+)""", prose, flags=re.M)
    urls = [urlsplit("".join(groups)) for groups in found]
    return [unquote(url.path) for url in urls if url.path and not url.scheme]


def test_the_manual_has_no_dead_link(prefix):
    manual = prefix / MANUAL
    assert files_in(manual / "docs") == files_in(ROOT / "docs")
    links = {(page.parent / link).resolve() for page in manual.rglob("*.md") for link in relative_links(page)}
    assert {manual / "CHANGELOG.md", manual / "docs/installing.md", manual / "examples/own-compiler"} <= links
    assert sorted(link for link in links if not (link.exists() and link.is_relative_to(manual))) == []


def test_the_example_worker_runs_from_the_manual(prefix):
    worker = prefix / MANUAL / "fuzz/outside/example_worker.py"
    case = "graph(%x: i64[3]) { %y = neg(%x) return %y }"
    assert answer(prefix / "bin/fuseproof", "check", "-", "--target", worker, input=case)["verdict"] == "pass"


def test_the_example_project_builds_against_the_library(tree):
    shutil.copytree(tree / MANUAL / "examples/own-compiler", "example")
    run("cmake", "-S", "example", "-B", "example/build", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={tree}")
    run("cmake", "--build", "example/build")

    verdicts = dict(re.findall(r"^With ([\w ]+): (.*)", run("example/build/check_plan").stdout, re.M))
    assert verdicts["three buffers"] == "safe"
    assert re.search(r"(\w+) writes (\w+) to (\w+)\+", verdicts["two"]).groups() == ("step2", "t2", "pool")

    report = run("example/build/check_pass").stdout
    changed = [int(count) for count in re.findall(r" changed (\d+) of \d+ programs\.$", report, re.M)]
    assert len(changed) == 2 and min(changed) > 0
    assert report.splitlines().count("It breaks this one:") == 1


def test_the_debian_package_names_its_version_and_libraries(deb_file):
    def field(name):
        return run("dpkg-deb", "--field", deb_file, name).stdout.strip()

    assert field("Version") == PYPROJECT["project"]["version"]
    assert {"libz3-4", "g++"} <= {entry.split()[0] for entry in field("Depends").split(",")}


def test_the_wheel_leaves_out_the_library(wheel):
    added = {entry.name for entry in wheel.iterdir()} - {entry.name for entry in (ROOT / "python/fuseproof").iterdir()}
    assert added == {"bin", "share"}


FINDS_FILES = "import fuseproof; print(fuseproof.binary_path(), fuseproof.manual_path(), sep='\\n')"


def test_python_finds_the_files_of_the_wheel(python, wheel):
    assert run(python, "-c", FINDS_FILES).stdout.splitlines() == [f"{wheel}/bin/fuseproof", f"{wheel}/{MANUAL}"]
    assert run(*console_script(python, "fuseproof-manual")).stdout == f"{wheel}/{MANUAL}\n"


def test_python_finds_the_files_of_an_installed_tree(tree, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str((tree / PACKAGE).parent))
    assert run(sys.executable, "-c", FINDS_FILES).stdout.splitlines() == [f"{tree}/bin/fuseproof", f"{tree}/{MANUAL}"]


def test_the_worker_script_answers(python):
    hello = {"type": "hello", "protocol": 1, "target": "torch", "options": {}, "will_run": True}
    reply = run(*console_script(python, "fuseproof-torch-worker"), input=json.dumps(hello) + "\n").stdout
    assert list(json.loads(reply)) == ["unavailable"]


def test_the_launcher_passes_input_and_exit_status(launcher):
    assert answer(*launcher, "check", "-", input=CASE)["verdict"] == "pass"
    swap = ROOT / "corpus/reported/swap-through-clone.fuse"
    assert answer(*launcher, "check", swap, "--fault", "F01", status=1)["verdict"] == "fail"
    run(*launcher, "check", "-", input="no program", status=2)


def test_the_launcher_ends_on_a_closed_pipe_as_the_binary_does(launcher, wheel):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as closed:
        for command in ([wheel / "bin/fuseproof"], launcher):
            assert run(*command, "gen", stdout=closed, status=-signal.SIGPIPE).stderr == ""


@pytest.mark.parametrize("chosen", [None, "", "other"])
def test_the_launcher_gives_torch_its_own_python_unless_told(launcher, python, chosen, tmp_path, monkeypatch):
    seen = plant_torch(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    expected = new_environment(tmp_path / chosen)[0] if chosen else python
    if chosen is not None:
        monkeypatch.setenv("FUSEPROOF_PYTHON", chosen and str(expected))
    run(*launcher, "--version")
    assert not Path("seen.json").exists(), "the launcher imported torch"
    run(*launcher, "check", "-", "--target", "torch", input=CASE, status=3)
    assert seen()[0] == expected


def test_the_launcher_becomes_the_binary_with_the_same_signals(python):
    # `python -m` prefers the package in the current folder, whose binary is one that can show its own state.
    shutil.copytree(ROOT / "python/fuseproof", "fuseproof")
    Path("fuseproof/bin").mkdir()
    Path("fuseproof/bin/fuseproof").symlink_to(shutil.which("grep"))

    def state_of(*command):
        lines = run(*command, "-E", "^(PPid|SigIgn|SigBlk):", "/proc/self/status").stdout.splitlines()
        return dict(line.split() for line in lines)

    assert state_of(python, "-m", "fuseproof") == state_of("grep")
    assert state_of("grep")["PPid:"] == str(os.getpid())


@pytest.mark.parametrize("script", ["fuseproof", "fuseproof-manual"])
def test_a_package_without_its_files_exits_3_with_one_line(python, script):
    shutil.copytree(ROOT / "python/fuseproof", "fuseproof")
    done = run(*console_script(python, script), status=3)
    assert (done.stdout, len(done.stderr.splitlines())) == ("", 1)


def packages_asked_for(*flags):
    command = [shutil.which("cmake"), "-S", ROOT, "-B", "build", "-G", "Ninja", "-DBUILD_TESTING=OFF", *flags]
    errors = run(*command, f"-DCMAKE_MAKE_PROGRAM={shutil.which('ninja')}", status=1).stderr
    (packages,) = re.findall(r"sudo apt install (.*)", errors)
    return set(packages.split())


def test_configuring_names_all_the_missing_packages(monkeypatch):
    monkeypatch.setenv("PKG_CONFIG_LIBDIR", "nowhere")
    monkeypatch.delenv("PKG_CONFIG_PATH", raising=False)
    hidden = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("fmt", "Boost")]
    assert packages_asked_for(*hidden) == {"libz3-dev", "libfmt-dev", "libboost-context-dev"}


def test_configuring_without_a_compiler_names_the_libraries_too(monkeypatch):
    monkeypatch.delenv("CXX", raising=False)
    asked = packages_asked_for("-DCMAKE_FIND_USE_SYSTEM_ENVIRONMENT_PATH=OFF", "-DCMAKE_FIND_USE_CMAKE_SYSTEM_PATH=OFF")
    assert {"g++", "pkg-config", "libz3-dev", "libcli11-dev"} <= asked
