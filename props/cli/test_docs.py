"""The examples of the manual run, and print what it shows.

test_docs_pytorch.py and test_array_compilers.py have those that need another compiler.
"""

import subprocess

import pytest
from conftest import PYTHON_PACKAGE, README, shell
from manual import assert_shown_lines_were_printed, examples_of, make_files_for, pages_with_examples

PAGES = pages_with_examples(needs_pytorch=False)


def test_the_examples_of_the_manual_are_found():
    assert README in PAGES
    examples = [example for page in PAGES for example in examples_of(page) if not example.needs_pytorch]
    assert sum(not example.is_transcript for example in examples) >= 4
    assert any(example.shown for example in examples)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_of_a_page_run_in_order(fuseproof, monkeypatch, page):
    monkeypatch.setenv("PYTHONPATH", str(PYTHON_PACKAGE))
    make_files_for(page, fuseproof)
    for example in examples_of(page):
        if not example.needs_pytorch and not example.needs_array_compilers:
            # A transcript may show a finding or an error, and is then judged by what it shows.
            done = shell(example.command, status=(0, 1, 2, 3) if example.shown else 0, stderr=subprocess.STDOUT)
            assert_shown_lines_were_printed(example, done.stdout)
