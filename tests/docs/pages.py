"""The manual's pages, with their links, headings and examples."""

import re
import shlex
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("examples/*.md"))]
_SHELL = ("", "sh", "bash", "shell", "console")


@dataclass(frozen=True)
class Example:
    page: Path
    line: int
    language: str
    text: str

    def __str__(self):
        return f"{self.page.relative_to(ROOT)}:{self.line}"


@cache
def _tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text())


def _inline(page, *kinds):
    return [child for token in _tokens(page) for child in token.children or () if child.type in kinds]


def links(page):
    return [token.attrs.get("href") or token.attrs["src"] for token in _inline(page, "link_open", "image")]


def anchors(page):
    """As GitHub makes them."""
    tokens = _tokens(page)
    titles = [tokens[at + 1].content for at, token in enumerate(tokens) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def code_spans(page):
    return [token.content for token in _inline(page, "code_inline")]


def examples(*languages):
    fences = ((page, token) for page in PAGES for token in _tokens(page) if token.type == "fence")
    found = (Example(page, token.map[0] + 1, token.info.strip(), token.content) for page, token in fences)
    return [example for example in found if example.language in languages]


def commands(text, programs=("yolotune",)):
    """The words of each call, an inner `$(...)` before the one that takes its output as ID."""
    found = []
    for line in text.replace("\\\n", " ").splitlines():
        for part in [*re.findall(r"\$\((yolotune [^)]*)\)", line), re.sub(r"\$\(yolotune [^)]*\)", "ID", line)]:
            if call := re.match(rf"(?:\w+=\S+ )*((?:{'|'.join(programs)}) .*)", part):
                found.append(shlex.split(call[1].split(" | ")[0].split(" > ")[0].removesuffix("&"), comments=True))
    return found


def shell_examples():
    return [example for example in examples(*_SHELL) if commands(example.text)]
