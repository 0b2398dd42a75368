"""The page on the Python package, from its signatures and docstrings. It imports none of it."""

import ast
import copy
import re
from collections.abc import Iterator
from pathlib import Path

from reference.pages import NOTICE, escaped

MODULES = ("ccnn", "ccnn.linalg", "ccnn.geometry", "ccnn.nn", "ccnn.optim")
LEAD = (
    "`Array` is a PyTorch tensor or a NumPy array, and a function returns the kind that it is "
    "given. `ccnn.__version__` is the version, and `ccnn.instruction_set` names the kernels in "
    "use. [The guide](../guides/pytorch.md) says how to install the package."
)
LINE_LENGTH = 100


def parsed(root: Path, module: str) -> ast.Module:
    path = root / module.replace(".", "/")
    source = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    return ast.parse(source.read_text(encoding="utf-8"))


def definition(root: Path, module: str, name: str) -> ast.stmt | None:
    """It follows the package's own imports. A submodule has none."""
    for node in parsed(root, module).body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and node.name == name:
            return node
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == name:
            return node
        if isinstance(node, ast.ImportFrom) and name in (one.name for one in node.names):
            return None if node.module == module else definition(root, str(node.module), name)
    return None


def signature(name: str, function: ast.FunctionDef) -> str:
    arguments = copy.copy(function.args)
    arguments.args = [one for one in arguments.args if one.arg not in ("self", "cls")]
    is_constructor = function.name in ("__init__", "__new__")
    result = f" -> {ast.unparse(function.returns)}" if function.returns else ""
    if "property" in map(ast.unparse, function.decorator_list):
        return name + result.replace(" ->", ":")
    listed = re.sub(r"(?<=[\w\]])=", " = ", ast.unparse(arguments))
    result = "" if is_constructor else result
    if len(f"{name}({listed}){result}") <= LINE_LENGTH:
        return f"{name}({listed}){result}"
    lines = re.sub(r", (?=\*|\w+:)", ",\n    ", listed)
    return f"{name}(\n    {lines},\n){result}"


def prose(docstring: str | None) -> Iterator[str]:
    """A section such as Args becomes a list."""
    for paragraph in (docstring or "").split("\n\n"):
        title, *lines = paragraph.split("\n")
        if not (title.endswith(":") and lines and lines[0].startswith("    ")):
            yield escaped(paragraph)
            continue
        entries = "\n".join(lines).replace("\n        ", " ").split("\n")
        pairs = (entry.strip().partition(": ") for entry in entries)
        items = (f"- `{key}`: {escaped(text)}" for key, _, text in pairs)
        yield "\n".join([title, "", *items])


def entry(code: str, docstring: str | None) -> list[str]:
    code = code.replace("'", '"')  # As the formatter writes it.
    return [f"```py\n{code}\n```", *filter(None, prose(docstring))]


def class_entries(node: ast.ClassDef) -> Iterator[str]:
    methods = {one.name: one for one in node.body if isinstance(one, ast.FunctionDef)}
    constructor = methods.get("__init__") or methods.get("__new__")
    code = signature(node.name, constructor) if constructor else f"class {node.name}"
    yield from entry(code, ast.get_docstring(node))
    for member, following in zip(node.body, [*node.body[1:], None], strict=True):
        if isinstance(member, ast.FunctionDef) and not re.match("_|extra_repr", member.name):
            code = signature(f"{node.name}.{member.name}", member)
            yield from entry(code, ast.get_docstring(member))
        elif isinstance(member, ast.AnnAssign) and not ast.unparse(member).startswith("_"):
            is_text = isinstance(following, ast.Expr)
            about = ast.literal_eval(ast.unparse(following)) if following and is_text else None
            yield from entry(f"{node.name}.{ast.unparse(member)}", about)


def python_page(root: Path) -> str:
    """`root` is the folder that holds the package."""
    parts = [NOTICE, "# Python reference", LEAD]
    for module in MODULES:
        parts += [f"## `{module}`", *prose(ast.get_docstring(parsed(root, module)))]
        public = definition(root, module, "__all__")
        assert isinstance(public, ast.Assign), module
        for name in ast.literal_eval(public.value):
            match definition(root, module, name):
                case ast.FunctionDef() as found:
                    body = entry(signature(name, found), ast.get_docstring(found))
                case ast.ClassDef() as found:
                    body = list(class_entries(found))
                case ast.Assign() as found:
                    body = entry(ast.unparse(found), None)
                case _:
                    continue
            parts += [f"### `{module}.{name}`", *body]
    return "\n\n".join(parts) + "\n"
