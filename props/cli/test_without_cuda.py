"""A build that finds no CUDA Toolkit makes the same product, so the product takes nothing from the toolkit."""

import re

from conftest import BINARY, PRODUCT_SOURCES, ROOT, run


def build_commands(folder, *flags):
    run("cmake --preset release -S", ROOT, "-B", folder, *flags)
    return run("ninja -C", folder, "-t commands fuseproof").stdout.replace(str(folder), "").splitlines()


def test_the_product_is_built_by_the_same_commands_without_the_toolkit(tmp_path):
    without = build_commands(tmp_path / "without", "-DCMAKE_DISABLE_FIND_PACKAGE_CUDAToolkit=ON")
    assert any("nvrtc.cpp" in command for command in without)
    assert without == build_commands(tmp_path / "usual")


def test_no_source_of_the_product_includes_a_header_of_the_toolkit():
    sources = [file for folder in PRODUCT_SOURCES for file in folder.rglob("*") if file.suffix in (".h", ".cpp")]
    assert sources
    assert [file for file in sources if re.search(r"include <(cuda|nvrtc)", file.read_text())] == []


def test_the_binary_links_no_library_of_the_toolkit():
    libraries = [line.split()[0] for line in run("ldd", BINARY).stdout.splitlines()]
    assert libraries
    assert [name for name in libraries if name.startswith(("libcuda", "libnvrtc"))] == []
