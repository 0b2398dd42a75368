"""The public declarations of each header, as Doxygen finds them."""

import os
import re
import subprocess
import tempfile
import textwrap
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import Element, parse

from reference.source import Source

# Every layer has these, and Layer describes them.
REPEATED = ("kind", "blueprint", "output_shape", "multiply_adds", "fields")
MOST_LINES_OF_A_VALUE = 12


@dataclass(frozen=True, order=True)
class Declaration:
    header: str
    line: int
    name: str
    code: str
    comment: str

    def with_comment(self) -> str:
        lines = [f"/// {line}".rstrip() for line in self.comment.splitlines()]
        return "\n".join([*lines, self.code])


def run_doxygen(include: Path) -> dict[str, Element]:
    """Each namespace, class and concept, by its id."""
    with tempfile.TemporaryDirectory() as folder:
        here = Path(__file__).resolve().parent
        settings = {"CCNN_FILTER": str(here / "filter.sed"), "CCNN_OUTPUT": folder}
        command = ["doxygen", str(here / "Doxyfile")]
        subprocess.run(command, cwd=include, env=os.environ | settings, check=True)
        return {
            path.stem: parse(path).getroot()[0]
            for kind in ("namespace", "class", "struct", "concept")
            for path in Path(folder).glob(f"xml/{kind}*.xml")
        }


def name_of(element: Element) -> str:
    return element.findtext("compoundname") or element.findtext("name", "")


def is_internal(path_or_name: str) -> bool:
    return re.search(r"\bdetail(/|::|$)", path_or_name) is not None


def is_noise(name: str, code: str, comment: str) -> bool:
    """Special members, friend classes, and what every layer repeats."""
    if name in REPEATED:
        return "virtual" not in code and not comment
    special = r"= (default|delete);|operator=\(|^(virtual )?~|friend (class|struct)"
    move = rf"^{re.escape(name)}\({re.escape(name)}&&"
    return name != "operator==" and re.search(f"{special}|{move}", code) is not None


def block(members: list[Declaration]) -> str:
    """Indented, with a blank line around each member that takes several lines."""
    text, was_long = "", False
    for member in members:
        code = member.with_comment()
        text += "\n" * bool(text and (was_long or "\n" in code)) + code + "\n"
        was_long = "\n" in code
    return textwrap.indent(text, "  ")


class Library:
    def __init__(self, include: Path, sources: dict[str, Source]) -> None:
        self.sources = sources
        self.compounds = run_doxygen(include)

    def by_header(self) -> dict[str, list[Declaration]]:
        found: set[Declaration] = set()
        for compound in self.compounds.values():
            if is_internal(name_of(compound)):
                continue
            if compound.get("kind") == "concept":
                found.update(self.describe(compound))
            elif compound.get("kind") == "namespace":
                for member in self.members(compound):
                    found.update(self.describe(member, f"{name_of(compound)}::"))
        headers = defaultdict(list)
        for declaration in sorted(found):
            headers[declaration.header].append(declaration)
        return headers

    def members(self, compound: Element) -> list[Element]:
        inner = [self.compounds.get(c.get("refid", "")) for c in compound.findall("innerclass")]
        return [c for c in inner if c is not None] + compound.findall("sectiondef/memberdef")

    def place(self, element: Element) -> tuple[str, int]:
        """The header and first line of a member's declaration, or of anything else's definition."""
        at = element.findall("location")[0].attrib
        header, line = at["file"], at["line"]
        is_member = element.tag == "memberdef" and not element.get("id", "").startswith("namespace")
        if "bodyfile" in at and not is_member:
            header, line = at["bodyfile"], at["bodystart"]
        return header, self.sources[header].first_line(int(line) - 1)

    def describe(self, element: Element, scope: str = "") -> Iterator[Declaration]:
        """Nothing, if a user has no need to know of it."""
        header, line = self.place(element)
        source, kind, name = self.sources[header], element.get("kind"), name_of(element)
        comment = source.comment_above(line)
        if kind in ("class", "struct"):
            code = self.synopsis(element)
            comment = comment or source.lines[line].partition("///< ")[2]
        elif kind in ("function", "friend"):
            code = source.head(line) + ";"
            is_constructor = element.findtext("qualifiedname", "").endswith(f"::{name}::{name}")
            only_refuses = re.fullmatch(
                r"\s*static_assert[^;]*;\s*(return \{\};\s*)?", source.body(line)
            )
            is_plumbing = not scope and not comment and is_internal(code)
            if (
                (only_refuses and not is_constructor)
                or is_plumbing
                or is_noise(name, code, comment)
            ):
                return
        else:
            code = source.whole(line)
            if kind == "variable" and code.count("\n") > MOST_LINES_OF_A_VALUE:
                code = source.head(line).split(" =")[0] + " = /* see the header */;"
        code = re.sub(r"(\w+::)*detail::[\w:]+", "/* internal */", code)
        if element.tag == "memberdef":
            name = scope + name
        yield Declaration(header, line, name, code, comment)

    def with_internal_bases(self, compound: Element) -> list[Element]:
        """A class, after the internal classes whose members it inherits."""
        classes = []
        for reference in compound.findall("basecompoundref[@prot='public']"):
            base = self.compounds.get(reference.get("refid", ""))
            if base is not None and base is not compound and is_internal(name_of(base)):
                classes += self.with_internal_bases(base)
        return [*classes, compound]

    def synopsis(self, compound: Element) -> str:
        """A class with the members that a user calls or overrides."""
        classes = self.with_internal_bases(compound)
        public: list[Declaration] = []
        protected: list[Declaration] = []
        aliases: dict[str, Declaration] = {}
        for owner in classes:
            seen: dict[int, tuple[Declaration, Element]] = {}  # `int a, b;` comes twice.
            for member in self.members(owner):
                seen.update({found.line: (found, member) for found in self.describe(member)})
            for _, (found, member) in sorted(seen.items()):
                is_for_heirs = found.comment or "virtual" in found.code
                if member.get("prot") == "public":
                    if owner is compound or not name_of(owner).endswith(f"::{found.name}"):
                        public.append(found)
                elif member.get("kind") == "typedef":
                    aliases[found.name] = found
                elif member.get("prot") == "protected" and owner is compound and is_for_heirs:
                    protected.append(found)

        head, base_head = (self.head(owner) for owner in (compound, classes[0]))
        if len(classes) > 1:
            head = head.split(" : ")[0] + "".join(base_head.partition(" : ")[1:])
        shown = " ".join(member.code for member in public + protected)
        used = [alias for name, alias in aliases.items() if re.search(rf"\b{name}\b", shown)]
        body = block(used)
        if public:
            body += (
                "\n" * bool(used) + " public:\n" * (compound.get("kind") == "class") + block(public)
            )
        if protected:
            body += "\n protected:\n" + block(protected)
        return f"{head} {{\n{body}}};" if body else f"{head} {{}};"

    def head(self, compound: Element) -> str:
        header, line = self.place(compound)
        return self.sources[header].head(line)
