"""Every relative link and anchor of the README and the manual resolves, in a checkout and in an installed copy."""

import re
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
# A link to anything else, such as C++ source, would be dead in an installed copy.
INSTALLED = ["README.md", "CHANGELOG.md", "LICENSE", "docs", "examples", "corpus", "fuzz/outside/example_worker.py"]

FENCED_BLOCK = re.compile(r"^ *```.*?^ *```", re.MULTILINE | re.DOTALL)
CODE_SPAN = re.compile(r"`[^`]*`")
INLINE_LINK = re.compile(r"\]\(<?([^)>\s]+)[^)]*\)")
LINK_DEFINITION = re.compile(r"^\[[^\]]+\]: +(\S+)", re.MULTILINE)
HEADING = re.compile(r"^#+ +(.+?) *$", re.MULTILINE)


def prose_of(page):
    return FENCED_BLOCK.sub("", page.read_text(encoding="utf-8"))


def relative_links_of(page):
    """Each link as it is written, with the file and the anchor that it names."""
    text = CODE_SPAN.sub("code", prose_of(page))
    for link in INLINE_LINK.findall(text) + LINK_DEFINITION.findall(text):
        url = urlsplit(link)
        if not url.scheme and not url.netloc:
            yield link, (page.parent / unquote(url.path)).resolve() if url.path else page, unquote(url.fragment)


def anchors_of(page):
    """As GitHub makes them: lower case, no punctuation, hyphens for spaces, and a number on each repeat."""
    seen = Counter()
    for heading in HEADING.findall(prose_of(page)):
        anchor = re.sub(r"[^\w -]", "", INLINE_LINK.sub("", heading).lower()).replace(" ", "-")
        yield f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
        seen[anchor] += 1


def broken_links_of(page, root):
    broken = {}
    for link, file, anchor in relative_links_of(page):
        if not file.exists():
            broken[link] = "no such file"
        elif not any(file.is_relative_to(root / path) for path in INSTALLED):
            broken[link] = "not installed"
        elif anchor and (file.suffix != ".md" or anchor not in anchors_of(file)):
            broken[link] = "no such heading"
    return broken


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    assert broken_links_of(page, ROOT) == {}


def test_the_readme_lists_every_page():
    listed = {file for _, file, _ in relative_links_of(PAGES[0])}
    assert set(PAGES[1:]) - listed == set()


def test_broken_links_are_found_and_code_is_left_alone(tmp_path):
    root = tmp_path.resolve()
    (root / "docs").mkdir()
    (root / "main.cpp").touch()
    (root / "docs/other.md").write_text("# What `safe` covers\n## Twice\n## Twice\n```sh\n# comment\n```\n")
    page = root / "README.md"
    page.write_text(
        "# Top\n"
        "[a](#top) [`b`](docs/other.md#what-safe-covers) [c](docs/other.md#twice-1) [d](https://example.org/x.md)\n"
        "`x[0](y)`\n```\nx[0](z)\n```\n"
        "[e](#bottom) [f](docs/other.md#comment) [over two\nlines](absent.md) ![g](absent.svg) [h](main.cpp)\n"
        "[i]: docs/absent.md\n"
    )
    assert broken_links_of(page, root) == {
        "#bottom": "no such heading",
        "docs/other.md#comment": "no such heading",
        "absent.md": "no such file",
        "absent.svg": "no such file",
        "main.cpp": "not installed",
        "docs/absent.md": "no such file",
    }
