"""The Markdown: an index, and a page for each folder."""

import re
from collections import defaultdict
from itertools import groupby
from pathlib import Path

from reference.declarations import Declaration, Library, is_internal
from reference.includes import Includes
from reference.source import Source

NOTICE = "<!-- Generated from the headers by ./run docs. Edit their comments, not this page. -->"


def escaped(text: str) -> str:
    """Plain text as Markdown. What is between backticks is code already."""
    markup = r"(`[^`]+`)|[\\`*<>|~$&]|\](?=[(\[:])|(?<!\w)_|_(?!\w)|^[#+=-]"
    return re.sub(markup, lambda m: m[1] or f"\\{m[0]}", text, flags=re.M)


def prose(comment: str) -> list[str]:
    """A comment's paragraphs. Indented lines are formulas or tables, and keep their layout."""
    parts = []
    for is_indented, lines in groupby(comment.split("\n"), lambda line: line.startswith("  ")):
        text = "\n".join(lines).strip("\n")
        if text:
            parts.append(f"```text\n{text}\n```" if is_indented else escaped(text))
    return parts


def first_sentence(comment: str) -> str:
    sentence = re.split(r"(?<=\.)(?<!\bal\.)(?<!Eq\.)(?<!Eqs\.)(?<!Fig\.)\s|\n\n", comment)[0]
    text = escaped(" ".join(sentence.split()))
    return re.sub(r"(?<!\\)\|", r"\\|", text)  # In a table, code needs it too.


def anchor(heading: str) -> str:
    return re.sub(r"[^\w-]", "", heading.lower())


def short_name(declaration: Declaration) -> str:
    """Without the library's namespace, and without the arguments of a specialisation."""
    return re.sub(r"(?<=\w)(?<!operator)<.*", "", declaration.name.split("::", 1)[-1])


def section(header: str, source: Source, declarations: list[Declaration]) -> list[str]:
    parts = [f"## [`{header}`](../../include/{header})", *prose(source.opening_comment())]
    overloads = defaultdict(list)
    for declaration in declarations:
        overloads[short_name(declaration)].append(declaration)
    for name, group in overloads.items():
        parts.append(f"### `{name}`")
        for declaration in group:
            parts += [*prose(declaration.comment), f"```c++\n{declaration.code}\n```"]
    return parts


def generate(include: Path) -> dict[str, str]:
    """The text of each page, by its file name."""
    paths = [path for path in include.rglob("*") if path.suffix in (".hpp", ".cuh")]
    sources = {path.relative_to(include).as_posix(): Source(path) for path in paths}
    declared, includes = Library(include, sources).by_header(), Includes(sources)
    folders = defaultdict(list)
    for header in sorted(sources, key=lambda name: (name.count("/"), name)):
        if not is_internal(header):
            parts = header.split("/")[:-1]
            folders["/".join(parts[: 3 if header.startswith("ccnn/io/") else 2])].append(header)

    pages: dict[str, list[str]] = {}
    index = [(Path(__file__).parent / "introduction.md").read_text(encoding="utf-8").strip()]
    for folder, headers in sorted(folders.items()):
        page = f"{folder.replace('/', '-')}.md"
        rows = ["| Header | Purpose | Offers | Included by | Target |", "|---|---|---|---|---|"]
        sections = []
        for header in headers:
            title = f"`{header.removeprefix(folder + '/')}`"
            names = dict.fromkeys(f"`{short_name(found)}`" for found in declared[header])
            purpose = first_sentence(sources[header].opening_comment())
            if names:
                title = f"[{title}]({page}#{anchor(header)})"
                sections += section(header, sources[header], declared[header])
            targets = ", ".join(f"`{target}`" for target in includes.targets(header))
            offers = ", ".join(names).replace("|", r"\|")
            cells = (title, purpose, offers, includes.umbrella(header), targets)
            rows.append(f"| {' | '.join(cells)} |")
        index += [f"## `{folder}/`", "\n".join(rows)]
        if sections:
            lead = "The [index](README.md) explains the notation, and lists all the headers."
            pages[page] = [f"# `{folder}/`", lead, *sections]
    pages["README.md"] = index
    return {name: "\n\n".join([NOTICE, *parts]) + "\n" for name, parts in pages.items()}
