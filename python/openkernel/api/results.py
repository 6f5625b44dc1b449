"""What the engine found, in memory and as a folder."""

import dataclasses
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from openkernel.worker.errors import InputError

if TYPE_CHECKING:
    import torch

FORMAT_VERSION = 1
MANIFEST = "openkernel.json"
FILES = ("reference.py", "model_new.py", "kernels.cu", "report.md")
PathLike = str | os.PathLike[str]


class NewerVersion(InputError):
    """A file was written by a later openkernel."""


@dataclass(frozen=True)
class Verdict:
    """How a kernel did. A field is None where it was not measured.

    docs/commands.md describes each field. `verdict["plan"]` reads those that are not attributes.
    """

    stage: str | None
    correct: bool | None
    feedback: str | None
    warnings: list[str] | None
    max_abs_err: float | None
    speedup: float | None
    speedup_vs_compile: float | None
    t_new_ms: float | None
    t_ref_ms: float | None
    t_compile_ms: float | None
    t_min_ms: float | None
    bound: str | None
    arithmetic_intensity: float | None
    roofline_frac: float | None
    ref_roofline_frac: float | None
    fields: Mapping[str, Any] = field(repr=False)

    @classmethod
    def from_json(cls, printed: Mapping[str, Any]) -> "Verdict":
        values: dict[str, Any] = {f.name: printed.get(f.name) for f in dataclasses.fields(cls)}
        values["fields"] = printed
        return cls(**values)

    def __getitem__(self, name: str) -> Any:
        return self.fields[name]


@dataclass(frozen=True)
class Result:
    """Tuned kernels with their verdict. It holds no weights."""

    verdict: Verdict
    files: Mapping[str, str] = field(repr=False)  # text by name, as `openkernel optimize` writes
    built_for: Mapping[str, Any] = field(repr=False)  # tells which computation the kernels are

    @property
    def source(self) -> str:
        """The text of `model_new.py`."""
        return self.files["model_new.py"]

    @property
    def report(self) -> str:
        """The text of `report.md`."""
        return self.files["report.md"]

    def __str__(self) -> str:
        return str(self.verdict.fields.get("headline", self.verdict.feedback))

    def apply(
        self,
        target: Callable[..., Any],
        example_inputs: Any = None,
        example_kwargs: Mapping[str, Any] | None = None,
    ) -> "torch.nn.Module":
        """A drop-in for `target` that runs these kernels, with no tuning.

        `target` must compute what the kernels were built for; its weights may differ. With example
        inputs that is checked now, and InputError is raised. Otherwise the first call checks it,
        and warns and runs `target` itself.
        """
        from openkernel.api.drop_in import apply  # only this needs PyTorch

        return apply(self, target, example_inputs, example_kwargs)

    def save(self, folder: PathLike) -> Path:
        """Writes the files. Those of an earlier result move to `earlier/1`, `2` and so on."""
        folder = Path(folder)
        manifest = {"version": FORMAT_VERSION, "built_for": self.built_for}
        documents = {"result.json": self.verdict.fields, MANIFEST: manifest}
        texts = {**self.files, **{n: json.dumps(d, indent=2) + "\n" for n, d in documents.items()}}
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=".", dir=folder) as scratch:
                _replace_files(folder, texts, Path(scratch))
        except OSError as error:
            raise InputError(
                f"cannot save to {folder}: {error.strerror}\nName a folder that can be written."
            ) from error
        return folder


def next_shelf(folder: Path) -> Path:
    """Where the files go that new ones replace. It does not exist yet."""
    places = (folder / "earlier" / str(number) for number in count(1))
    return next(place for place in places if not place.exists())


def _replace_files(folder: Path, texts: Mapping[str, str], scratch: Path) -> None:
    """Nothing moves until all is written. The manifest goes first, and comes back last."""
    for name, text in texts.items():
        (scratch / name).write_text(text, encoding="utf-8")
    old = {n: folder / n for n in (MANIFEST, "result.json", *FILES) if (folder / n).exists()}
    if "model_new.py" in old.keys() & texts.keys():  # it may be in use, so it is never missing
        old["model_new.py"] = Path(shutil.copy(old["model_new.py"], scratch / "old"))
    earlier = next_shelf(folder)
    for name, path in old.items():
        earlier.mkdir(parents=True, exist_ok=True)
        path.rename(earlier / name)
    for name in texts:
        (scratch / name).rename(folder / name)


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(
            f"{path}: {error.strerror}\nGive a folder that Result.save has written."
        ) from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: {error}\nSave the file as UTF-8 text.") from error


def read_files(folder: Path) -> dict[str, str]:
    return {name: _read(folder / name) for name in FILES if (folder / name).exists()}


def read_versioned(path: Path) -> dict[str, Any]:
    try:
        document: dict[str, Any] = json.loads(_read(path))
        is_newer = document["version"] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{path} is damaged: {error!r}\nOptimize again.") from error
    if is_newer:
        raise NewerVersion(
            f"{path} has version {document['version']}, and this openkernel reads "
            f"up to {FORMAT_VERSION}\n"
            "Upgrade openkernel, or optimize again."
        )
    return document


def load(folder: PathLike) -> Result:
    """Reads what `Result.save` wrote. Applying it runs its Python, so load only what you trust."""
    folder = Path(folder)
    built_for = read_versioned(folder / MANIFEST).get("built_for")
    if not isinstance(built_for, dict) or "fingerprint" not in built_for:
        raise InputError(f"{folder / MANIFEST} is damaged: it has no fingerprint\nOptimize again.")
    verdict = Verdict.from_json(read_versioned(folder / "result.json"))
    files = read_files(folder)
    if verdict.correct and "model_new.py" not in files:
        raise InputError(f"{folder} has no model_new.py\nSave the result again.")
    return Result(verdict, files, built_for)
