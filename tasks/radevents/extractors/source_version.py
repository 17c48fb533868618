"""Hashes of the code and data that decide an extractor's output.

A changed hash makes every site extract its history again, so the hashes leave out what cannot change a result:
comments, docstrings, annotations, error messages, the descriptions of tables and columns, formatting, and the names of
our own files, functions and variables. Everything else counts, and so does a rename that cannot be told from a change.
"""

import ast
import hashlib
import json
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PACKAGE = Path(__file__).parent.parent
COLUMN_TYPES = ("TEXT", "INT", "BIG", "FLOAT", "BOOL", "DATE", "TIME")
IGNORED_FIELDS = ("annotation", "returns", "type_comment", "type_params", "ctx", "kind")
NAME_FIELDS = ("id", "name", "arg", "attr", "names")
FUNCTIONS = (ast.FunctionDef, ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def digest(parts: Iterable[bytes | str]) -> str:
    """A short hash of some texts, in their order."""
    whole = hashlib.sha256()
    for part in parts:
        whole.update(hashlib.sha256(part.encode() if isinstance(part, str) else part).digest())
    return whole.hexdigest()[:12]


def data_version(paths: Iterable[Path]) -> str:
    """A hash of data files and starter labels, without their comments."""
    return digest(map(_content, paths))


def code_version(roots: Iterable[Path], package: Path = PACKAGE) -> str:
    """A hash of some modules, and of all in the package that they import."""
    modules: dict[Path, Module] = {}
    waiting = list(roots)
    while waiting:
        if (path := waiting.pop()) not in modules:
            modules[path] = Module.read(path, package)
            waiting += [source for source, _ in modules[path].imports.values() if isinstance(source, Path)]
    keywords = {name for module in modules.values() for name in module.keywords}
    ours = {name for module in modules.values() for name in module.defined | (module.parameters & keywords)}
    # The order of the modules, and so the number of each name, must not depend on any name.
    shapes = {path: module.shape for path, module in modules.items()}
    numbers: dict[str, int] = {}

    def spell(module: Module) -> Iterator[str]:
        variables: dict[tuple[int, str], int] = {}
        for word in module.words:
            if isinstance(word, str):
                yield word
            elif word.function and not (word.name in module.parameters and word.name in keywords):
                yield f"variable {variables.setdefault((word.function, word.name), len(variables))}"
            else:
                source, name = module.imports.get(word.name, ("", word.name)) if word.is_bare else ("", word.name)
                is_ours = name in ours and (isinstance(source, Path) or not source)
                spelling = numbers.setdefault(name, len(numbers)) if is_ours else name
                yield f"{shapes[source] if isinstance(source, Path) else source} {spelling}"

    return digest("\n".join(spell(modules[path])) for path in sorted(modules, key=shapes.__getitem__))


@dataclass(frozen=True)
class Name:
    """One use of a name. `function` is the line of the function whose variable it is, and 0 for any other name."""

    name: str
    function: int
    is_bare: bool  # and not an attribute or a keyword


@dataclass(frozen=True)
class Module:
    """A source file as the sequence of its syntax, with the names kept apart."""

    words: list[str | Name]
    imports: Mapping[str, tuple[Path | str, str]]  # a name -> our file or another's module, and its name there
    defined: set[str]
    parameters: set[str]
    keywords: set[str]

    @classmethod
    def read(cls, path: Path, package: Path) -> "Module":
        """Parse a file of the package."""
        tree = ast.parse(path.read_bytes())
        nodes, words = list(ast.walk(tree)), list(_words(tree, {}))
        defined = {node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.ClassDef)}
        defined |= {node.attr for node in nodes if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)}
        defined |= set(_bound_in(tree)).union(*(_bound_in(node) for node in nodes if isinstance(node, ast.ClassDef)))
        return cls(
            words,
            dict(_imports(nodes, package)),
            {name for name in defined if not name.startswith("__")},
            {node.arg for node in nodes if isinstance(node, ast.arg)},
            {node.arg for node in nodes if isinstance(node, ast.keyword) and node.arg},
        )

    @property
    def shape(self) -> str:
        """A hash of all but its names."""
        return digest(["\n".join(word if isinstance(word, str) else "" for word in self.words)])


def _imports(nodes: Iterable[ast.AST], package: Path) -> Iterator[tuple[str, tuple[Path | str, str]]]:
    def file_of(dotted: str) -> Path | None:
        first, *rest = dotted.split(".")
        paths = (package.joinpath(*rest, "__init__.py"), package.joinpath(*rest).with_suffix(".py"))
        return next((path for path in paths if first == package.name and path.is_file()), None)

    for node in nodes:
        for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
            module = getattr(node, "module", None)
            whole = file_of(f"{module}.{alias.name}" if module else alias.name)
            source = file_of(module or "") or module or alias.name
            yield alias.asname or alias.name, (whole, "") if whole else (source, alias.name)


def _bound_in(scope: ast.AST) -> Iterator[str]:
    """The names that a module, class or function binds itself."""
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id
        elif isinstance(node, ast.arg):
            yield node.arg
        elif not isinstance(node, (*FUNCTIONS, ast.ClassDef)):
            yield from _bound_in(node)


def _words(node: Any, variables: Mapping[str, int]) -> Iterator[str | Name]:
    if isinstance(node, list):
        for item in node:
            yield from _words(item, variables)
        yield "end"
    elif not isinstance(node, ast.AST):
        yield repr(node)
    elif not _is_remark(node):
        if isinstance(node, FUNCTIONS):
            variables = {**variables, **dict.fromkeys(_bound_in(node), node.lineno * 1000 + node.col_offset)}
        yield type(node).__name__
        for field, value in ast.iter_fields(_without_description(node)):
            if field in NAME_FIELDS and isinstance(value, str):
                is_bare = field == "id" or isinstance(node, ast.arg)
                yield Name(value, variables.get(value, 0) if is_bare else 0, field == "id")
            elif field not in IGNORED_FIELDS:
                yield from _words(value, variables)


def _is_remark(node: ast.AST) -> bool:
    """A docstring, or an import, which counts where its name is used."""
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_docstring or isinstance(node, ast.Import | ast.ImportFrom)


def _without_description(node: ast.AST) -> ast.AST:
    match node:
        case ast.Tuple(elts=[ast.Name(id=kind), ast.Constant(value=str()) | ast.JoinedStr()]) if kind in COLUMN_TYPES:
            return ast.Tuple(node.elts[:1])
        case ast.Call(func=ast.Name(id="Table"), args=[name, _, *rest]):
            return ast.Call(node.func, [name, *rest], node.keywords)
        case ast.Raise(exc=ast.Call(func=error)):
            return ast.Raise(error, node.cause)
    return node


def _content(path: Path) -> bytes | str:
    if path.suffix == ".toml":
        return json.dumps(tomllib.loads(path.read_text(encoding="utf-8-sig")), default=str)
    if path.parent.name != "starter":
        return path.read_bytes()
    # A file of reports has comments only above its first report.
    head, *reports = f"\n{path.read_text(encoding='utf-8')}".split("\n===", 1)
    return "".join(reports) or "\n".join(line for line in head.splitlines() if line and not line.startswith("#"))
