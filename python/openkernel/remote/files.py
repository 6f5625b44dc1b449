"""Finds the user's files that a request needs, by reading them. Nothing here runs their code.

A reference is the user's own, so the data files that it names travel too. A kernel may be
anybody's, so only source files do: naming a file must not be a way to read it.
"""

import ast
import base64
import hashlib
import os
import re
import tomllib
from collections.abc import Iterable, Iterator
from pathlib import Path

from openkernel.remote.wire import Json

LIMIT_BYTES = 64 << 20
_HEADERS = {".cu", ".cuh", ".h", ".hpp", ".hh", ".inl", ".inc", ".cpp", ".cc"}
_SOURCES = _HEADERS | {".py", ".ptx", ".cubin"}
_INCLUDE = re.compile(r"""^[ \t]*#[ \t]*include[ \t]*[<"]([^>"\n]+)[>"]""", re.MULTILINE)
_INCLUDE_FLAG = re.compile(r"(?:^|\s)(?:-I|--include-path|-isystem)[=\s]*([^\s/=]\S*)")
_FILE_NAME = re.compile(r"[^\n\0]{1,255}")
_ANCESTORS = 3  # how far up a reference that changes sys.path is taken to look


class TooLarge(Exception):
    pass


def path_holders(value: object) -> Iterator[Json]:
    """Each object of a request that has a `path`, at any depth."""
    if isinstance(value, dict):
        if isinstance(value.get("path"), str):
            yield value
        value = list(value.values())
    if isinstance(value, list):
        for each in value:
            yield from path_holders(each)


def _normal(path: Path) -> Path:
    return Path(os.path.abspath(path))


def _strings(value: object) -> list[str]:
    return [str(each) for each in value] if isinstance(value, list) else []


def _is_hidden(name: str) -> bool:
    return any(part.startswith(".") and part != ".." for part in Path(name).parts)


class _Search:
    def __init__(self, main: Path, *, is_reference: bool) -> None:
        self._main = main
        self._is_reference = is_reference
        self._import_folders = [main.parent]
        self._include_folders: list[Path] = []
        self._found: set[Path] = set()
        self._unread: list[Path] = []

    def run(self, source: str | None) -> set[Path]:
        spec = self._main.with_suffix(".toml")
        if self._main.suffix != ".py" and os.path.isfile(spec):
            self._found.add(spec)
            self._read_spec(spec, spec.read_bytes())  # first, for its include folders
        self._add(self._main)
        if source is not None and self._main.suffix == ".toml":
            self._read_spec(self._main, source.encode(errors="replace"))
        elif source is not None:
            self._read(self._main, source.encode(errors="replace"))
        while self._unread:
            if (file := self._unread.pop()).suffix in _SOURCES:
                self._read(file, file.read_bytes())
        return self._found

    def _add(self, path: Path) -> bool:
        path = _normal(path)
        if not os.path.isfile(path):
            return False
        if path not in self._found:
            self._found.add(path)
            self._unread.append(path)
        return True

    def _read(self, file: Path, content: bytes) -> None:
        if file.suffix == ".py":
            self._read_python(file, content)
        else:
            self._follow_includes(content.decode("utf-8-sig", errors="replace"), file.parent)

    def _read_spec(self, file: Path, content: bytes) -> None:
        try:
            spec = tomllib.loads(content.decode("utf-8-sig"))
        except ValueError:
            return  # the worker says what is wrong with it
        includes, flags = (_strings(spec.get(key)) for key in ("includes", "flags"))
        includes = [folder for folder in includes if not os.path.isabs(folder)]
        self._include_folders += [file.parent / folder for folder in includes]
        # The worker refuses a folder that is missing, though nothing in it may be included.
        self._found.update(filter(os.path.isdir, map(_normal, self._include_folders)))
        self._include_folders += map(Path, _INCLUDE_FLAG.findall(" ".join(flags)))
        source = file.parent / str(spec.get("source", file.with_suffix(".cu").name))
        if source.suffix in _SOURCES:
            self._add(source)
        self._follow_includes(str(spec.get("code", "")), source.parent)  # an edit of the source

    def _follow_includes(self, text: str, beside: Path) -> None:
        for header in _INCLUDE.findall(text):
            if Path(header).suffix in _HEADERS and not os.path.isabs(header):
                any(self._add(folder / header) for folder in (beside, *self._include_folders))

    def _read_python(self, file: Path, content: bytes) -> None:
        try:
            nodes = list(ast.walk(ast.parse(content)))
        except (SyntaxError, ValueError, RecursionError):
            return  # the worker says what is wrong with it
        texts = [n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)]
        names = {text for text in texts if _FILE_NAME.fullmatch(text)}
        names |= {folder for text in names for folder in _INCLUDE_FLAG.findall(text)}
        names = {name for name in names if not os.path.isabs(name) and not _is_hidden(name)}

        bases = [file.parent, self._main.parent, *([Path.cwd()] if self._is_reference else [])]
        changes_path = self._is_reference and b"sys.path" in content
        if changes_path:
            bases += file.parent.parents[:_ANCESTORS]
        folders = _folders_named(bases, names)
        if changes_path:
            self._import_folders += folders
        self._include_folders += folders
        for path in (folder / name for folder in folders for name in names):
            if self._may_be_named(_normal(path)):
                self._add(path)
        for text in texts:
            self._follow_includes(text, file.parent)
        self._follow_imports(file, nodes, names if b"import_module" in content else ())

    def _may_be_named(self, path: Path) -> bool:
        if not os.path.isfile(path):
            return False
        if self._is_reference:
            return path.name != "openkernel.toml"
        real = path.resolve()
        return real.suffix in _SOURCES and real.is_relative_to(self._main.parent.resolve())

    def _follow_imports(self, file: Path, nodes: list[ast.AST], by_name: Iterable[str]) -> None:
        modules = [(name, self._import_folders) for name in by_name]
        for node in nodes:
            if isinstance(node, ast.Import):
                modules += [(alias.name, self._import_folders) for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                above = list(file.parents[node.level - 1 : node.level])
                folders = above if node.level else self._import_folders
                # What is imported from a package may be a module.
                modules += [(f"{node.module or ''}.{each.name}", folders) for each in node.names]
        for module, folders in modules:
            for place in dict.fromkeys(folders):
                for part in filter(str.isidentifier, module.split(".")):
                    place /= part
                    for path in (place / "__init__.py", place.with_suffix(".py")):
                        if self._may_be_named(path):
                            self._add(path)


def _folders_named(bases: list[Path], names: set[str]) -> list[Path]:
    """The bases, and what one or two names lead to from them, as in `HERE / "data" / "small"`."""
    folders = dict.fromkeys(bases)
    for _ in range(2):
        named = [_normal(folder / name) for folder in folders for name in sorted(names)]
        folders |= dict.fromkeys(filter(os.path.isdir, named))
    return list(folders)


def needed_files(path: Path, source: str | None, *, is_reference: bool) -> set[Path]:
    """`source` is the text to take for `path`, which then need not exist."""
    return _Search(path, is_reference=is_reference).run(source)


class Luggage:
    """What one worker has been sent, so that a file travels again only when it has changed."""

    def __init__(self) -> None:
        self._sent: dict[Path, bytes] = {}

    def pack(self, request: Json) -> dict[str, str | None]:
        """Contents in Base64, by path. None is a file that is gone, and `/` ends a folder's path.

        Raises TooLarge or OSError.
        """
        files: set[Path] = set()
        for holder in path_holders(request):
            path = Path(holder["path"])
            if ".." in path.parts:  # which may follow a link
                path = path.parent.resolve() / path.name
            holder["path"] = str(path := _normal(path))
            is_reference = request.get("op") == "load"
            files |= needed_files(path, holder.get("source"), is_reference=is_reference)
        if not files:
            return {}
        _check_size(files)
        contents = {file: file.read_bytes() for file in files if not file.is_dir()}
        packed: dict[str, str | None] = {f"{folder}/": "" for folder in files - contents.keys()}
        for file in [file for file in self._sent if not file.is_file()]:
            del self._sent[file]
            packed[str(file)] = None
        for file, content in contents.items():
            if self._sent.get(file) != (digest := hashlib.sha256(content).digest()):
                self._sent[file] = digest
                packed[str(file)] = base64.b64encode(content).decode()
        return packed


def _check_size(files: set[Path]) -> None:
    sizes = {file: file.stat().st_size for file in files}
    if (total := sum(sizes.values())) > LIMIT_BYTES:
        raise TooLarge(
            f"the files to send to the worker have {total} bytes, and the limit is {LIMIT_BYTES}. "
            f"The largest is {max(sizes, key=sizes.__getitem__)}\n"
            "Put it on the worker's machine, and name it by its absolute path there."
        )
