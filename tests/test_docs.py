"""The manual's links lead to files and headings, and its prose has one word for each idea."""

import re
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt  # rich requires it
from support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# Each pattern, with what to write in its place. A name in backticks, such as the column `truncated`, is no prose.
SYNONYMS = {
    r"\bpending\b": "owed",
    r"\btruncat\w+": "cut off",
    r"\b(the|one|no) gate\b(?! fail| pass)|\bor gate\b": "the proxy; a gate is a check of `verify`",
    r"\bpairs? of a task and an? (general )?goal": "goals, counted in each task",
    r"\bsuccesses kept\b|\bkept and through\b": "tasks solved, or the net change",
}


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def anchors(page):
    """As GitHub makes them: a repeated heading gets -1, -2 and so on."""
    parsed, names = tokens(page), []
    for position, token in enumerate(parsed):
        if token.type == "heading_open":
            text = "".join(part.content for part in parsed[position + 1].children)
            names.append(re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-"))
    return {f"{name}-{n}" if (n := names[:at].count(name)) else name for at, name in enumerate(names)}


def broken_links(page):
    parts = (part for token in tokens(page) for part in token.children or ())
    for link in filter(None, (part.attrGet("href") or part.attrGet("src") for part in parts)):
        url = urlsplit(link)
        if url.scheme or url.netloc:
            continue
        target = page.parent / unquote(url.path) if url.path else page
        if not target.exists() or (url.fragment and unquote(url.fragment) not in anchors(target)):
            yield link


def synonyms(page):
    for block in tokens(page):
        words = "".join(part.content if part.type == "text" else " " for part in block.children or ())
        prose = " ".join(words.split())
        for pattern, word in SYNONYMS.items():
            for found in re.finditer(pattern, prose, re.IGNORECASE):
                yield found[0], word


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_resolve(page):
    assert list(broken_links(page)) == []


def test_a_missing_file_or_heading_is_found(tmp_path):
    page = tmp_path / "a.md"
    page.write_text(
        "# The `run` key\n# Twice\n# Twice\n```sh\n# comment [code](code.md)\n```\n"
        "[a](#the-run-key) [b](a.md#twice-1) [c](https://example.org/x.md) [d](a.md#comment) ![e](gone.png)\n"
    )
    assert list(broken_links(page)) == ["a.md#comment", "gone.png"]


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_the_prose_has_one_word_for_each_idea(page):
    assert list(synonyms(page)) == []


def test_a_synonym_is_found_in_prose_but_not_in_code(tmp_path):
    page = tmp_path / "a.md"
    page.write_text(
        "# Pending runs\nA *truncated* run passed the\ngate. A gate reads `truncated`.\n```\npending\n```\n"
        "| a |\n|---|\n| 9 pairs of a task and a goal |\n"
    )
    found = [text for text, _ in synonyms(page)]
    assert found == ["Pending", "truncated", "the gate", "pairs of a task and a goal"]
