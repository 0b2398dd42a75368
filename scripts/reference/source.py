"""Quotes a declaration and its comment from a header, given a line of it."""

import re
import textwrap
from pathlib import Path

COMMENT = r"//[^\n]*|/\*.*?\*/"
LITERAL = r"""R"\(.*?\)"|"(?:\\.|[^"\\\n])*"|(?<!\w)'(?:\\.|[^'\\\n])+\'"""
NOISE = r"\[\[(?:nodiscard|maybe_unused)\]\] ?|\b(?:CCNN_API|CCNN_HD|CCNN_INLINE|inline)\b"
WIDTH = 96


def uncommented(lines: list[str]) -> str:
    return "\n".join(re.sub(r"^\s*//+ ?", "", line) for line in lines if "NOLINT" not in line)


def wrapped(line: str) -> str:
    """Breaks only after a comma or before a trailing return type."""
    glued = re.sub(r"(?<!,) (?!->)", "\0", line)
    glued = re.sub(r"(?<=\w)<(?:[^<>]|<[^<>]*>)*>", lambda m: m[0].replace(" ", "\0"), glued)
    text = textwrap.fill(
        glued, WIDTH, subsequent_indent="    ", break_long_words=False, break_on_hyphens=False
    )
    return text.replace("\0", " ")


class Source:
    """A header's text. Lines count from 0."""

    def __init__(self, path: Path) -> None:
        self.text = path.read_text(encoding="utf-8")
        self.lines = self.text.split("\n")
        # The same length, with no comment or literal in which a bracket could hide.
        self.code = re.sub(
            f"{COMMENT}|{LITERAL}", lambda m: re.sub(r".", " ", m[0]), self.text, flags=re.S
        )
        self.code_lines = self.code.split("\n")

    def opening_comment(self) -> str:
        count = next(i for i, line in enumerate(self.lines) if not line.startswith("//"))
        return uncommented(self.lines[:count])

    def first_line(self, line: int) -> int:
        """Where the declaration that covers this line starts."""
        ends_before = r"^\s*(#.*|public:|protected:|private:)?\s*$|[;{}]\s*$"
        while line > 0:
            before = self.code_lines[line - 1]
            if re.search(ends_before, before) and not before.lstrip().startswith("requires"):
                break
            line -= 1
        return line

    def comment_above(self, line: int) -> str:
        """It includes a `//` paragraph that introduces several declarations."""
        first = line
        while first > 0 and not self.code_lines[first - 1].strip():
            first -= 1
        lines = [text for text in self.lines[first:line] if "///<" not in text]
        return uncommented(lines).strip("\n")

    def whole(self, line: int) -> str:
        """A declaration as it is written, up to its semicolon, with any comment after that."""
        start = self.offset(line)
        end = self.find(";", start) + 1
        after = re.match(r"( *//.*(\n *///<.*)*)?", self.text[end:])
        text = self.text[start:end] + (after[0] if after else "")
        return textwrap.dedent(re.sub(r" *// NOLINT.*", "", text)).replace("inline ", "")

    def head(self, line: int) -> str:
        """A function or class up to its body, without attributes or member initialisers."""
        start = self.offset(line)
        text = self.text[start : self.body_start(line)]
        code = self.code[start : start + len(text)]
        if initialisers := re.search(r"(\)|noexcept|\n *requires.*)\s+:\s", code):
            text = text[: initialisers.end(1)]
        text = re.sub(r"/\*(\w+)\*/", r"\1", text)
        text = re.sub(f"{NOISE}|(?<!\\S)//.*", "", text)
        text = re.sub(r"([(<])\n\s*", r"\1", text)
        text = re.sub(r"(?<=[,=|&])\n|\n(?=\s*(->|:))", " ", text)
        lines = [wrapped(" ".join(part.split())) for part in text.split("\n") if part.strip()]
        return "\n".join("  " * part.startswith("requires") + part for part in lines)

    def body(self, line: int) -> str:
        """A function's statements, without comments and literals."""
        start = self.body_start(line) + 1
        return self.code[start : self.find("}", start)] if self.code[start - 1] == "{" else ""

    def body_start(self, line: int) -> int:
        start = self.offset(line)
        end = self.find("{;", start)
        while re.search(r"requires\s+requires\s*(\([^{}]*\))?\s*$", self.code[start:end]):
            start = self.find("}", end + 1) + 1
            end = self.find("{;", start)
        return end

    def offset(self, line: int) -> int:
        return sum(len(text) + 1 for text in self.lines[:line])

    def find(self, characters: str, start: int) -> int:
        """The first of these characters that is outside all brackets."""
        depth = 0
        for position in range(start, len(self.code)):
            character = self.code[position]
            if depth == 0 and character in characters:
                return position
            depth += (character in "([{") - (character in ")]}")
        return len(self.code)
