"""The one list of the programs' options, from what they print for --help."""

import re
import subprocess
from collections import defaultdict
from pathlib import Path

from reference.pages import NOTICE, escaped

PROGRAMS = {
    "identify": "ccnn_identify",
    "verify": "ccnn_verify",
    "classify": "grassmann_classify",
    "predict": "predict",
    "retrieve": "grassmann_retrieve",
    "pool": "grassmann_pool",
}
LEAD = (
    "These are the options of `ccnn_identify`, `ccnn_verify`, `grassmann_classify`, `predict`, "
    "`grassmann_retrieve` and `grassmann_pool`, which the table names by their last words. An "
    "option has a row for each meaning. [The programs](../programs.md) explains their work."
)
# An option's first line has its name, then its kind of value and its rules, and then its help.
RULE = r"[A-Z][A-Z,]+\S*|x \d+|\.\.\.|Needs:|Excludes:|--[\w-]+"
OPTION = re.compile(rf"^  (?:-h,)?(--[\w-]+)((?: (?:{RULE}))*)(.*(?:\n {{10,}}.*)*)", re.M)


def value_of(rules: str) -> str:
    """Its choices, or else its kind, without the rules on other options."""
    kind = re.split(r" (?:Needs|Excludes):| REQUIRED| x \d| \.\.\.", rules)[0]
    return re.sub(r"\w+:(?={)|=.*", "", kind)


def meaning_of(rules: str, help_text: str) -> str:
    """Lines that are indented further, such as choices and defaults, stay lines of their own."""
    lines = [" ".join(line.split()) for line in re.split(r"\n {31,}", help_text)]
    lines += [f"default: {default}" for default in re.findall(r"=(\S+)", rules)]
    return "<br>".join(escaped(line) for line in lines if line)


def options_page(folder: Path) -> str:
    """`folder` holds the programs."""
    takers = defaultdict(list)
    for short_name, program in PROGRAMS.items():
        printed = subprocess.check_output([folder / program, "--help"], encoding="utf-8")
        for flag, rules, help_text in OPTION.findall(printed):
            takers[flag, value_of(rules), meaning_of(rules, help_text)].append(short_name)
    rows = ["| Option | Programs | Meaning |", "|---|---|---|"]
    for (flag, value, meaning), names in sorted(takers.items(), key=lambda row: row[0][0]):
        programs = "all" if len(names) == len(PROGRAMS) else ", ".join(names)
        rows.append(f"| `{flag}{value}` | {programs} | {meaning} |")
    return "\n\n".join([NOTICE, "# The programs' options", LEAD, "\n".join(rows)]) + "\n"
