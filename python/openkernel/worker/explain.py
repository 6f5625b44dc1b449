"""Turns an exception from user code into a cause, the user's line and a remedy."""

import linecache
import sys
import traceback
from pathlib import Path

from openkernel.worker.errors import InputError, MachineError, WorkerError, with_causes

_MAX_CAUSE_CHARACTERS = 600
_DATA_DEPENDENT_TYPES = {
    "DataDependentOutputException",
    "DynamicOutputShapeException",
    "GuardOnDataDependentSymNode",
    "PendingUnbackedSymbolNotFound",
}
_DATA_DEPENDENT_TEXTS = ("data-dependent", ".numpy() is not supported", "data pointer")
_MEMORY_TEXTS = ("out of memory", "can't allocate memory", "not enough memory")
_NEVER_BLAMED = {"torch", "openkernel", *sys.stdlib_module_names}
_FIX_THE_FILE = "Fix the file so that Model(*get_init_inputs())(*get_inputs()) runs in PyTorch."

VALUE_DEPENDENCE = "its control flow or a shape depends on a tensor's values"
VALUE_DEPENDENCE_REMEDY = (
    "Keep the value in a tensor: use torch.where or a mask in place of `if`, .item(), .numpy() "
    "or boolean indexing."
)


def is_out_of_memory(exception: BaseException) -> bool:
    return isinstance(exception, MemoryError) or any(
        text in str(exception).lower() for text in _MEMORY_TEXTS
    )


def is_data_dependent(exception: BaseException) -> bool:
    """Whether the code failed only because its tensors held no values."""
    return any(
        type(link).__name__ in _DATA_DEPENDENT_TYPES
        or any(text in str(link) for text in _DATA_DEPENDENT_TEXTS)
        for link in with_causes(exception)
    )


def is_user_file(filename: str, reference: Path) -> bool:
    file = Path(filename)
    if file == reference:
        return True
    # A virtual environment or a checkout of openkernel may lie beside the reference.
    return (
        file.is_relative_to(reference.parent)
        and not file.is_relative_to(Path(__file__).parent)
        and not {"site-packages", "dist-packages"} & set(file.parts)
    )


def _user_frame(exception: BaseException, reference: Path) -> traceback.FrameSummary | None:
    for link in with_causes(exception):
        for frame in reversed(traceback.extract_tb(link.__traceback__)):
            if is_user_file(frame.filename, reference):
                return frame
    return None


def located(file: str | Path, line: int | None, cause: str, remedy: str) -> str:
    if line is None:
        return f"{file}: {cause}\n{remedy}"
    text = linecache.getline(str(file), line).strip()[:200]
    return "\n".join([f"{file}:{line}: {cause}", *([f"    {text}"] if text else []), remedy])


def _cause_and_remedy(exception: BaseException, actor: str) -> tuple[str, str]:
    detail = str(exception).strip().split("\n\n")[0][:_MAX_CAUSE_CHARACTERS]
    raised = f"{actor} raised {type(exception).__name__}" + (f": {detail}" if detail else "")
    if isinstance(exception, SystemExit):
        return (
            f"{actor} called sys.exit({detail})",
            'Remove the call, or move it under `if __name__ == "__main__":`.',
        )
    if is_out_of_memory(exception):
        return (
            f"{actor} ran out of memory" + (f": {detail}" if detail else ""),
            "Make the sizes in the file smaller, or use a machine with more free memory.",
        )
    if is_data_dependent(exception):
        return f"{actor} cannot be traced: {VALUE_DEPENDENCE}", VALUE_DEPENDENCE_REMEDY
    if type(exception).__name__ == "UnsupportedOperatorException":
        if "_nested_tensor_from_mask" in detail:
            return (
                f"{actor} cannot be traced: nn.TransformerEncoder packs its input by the mask",
                "Build it with enable_nested_tensor=False.",
            )
        return (
            f"{actor} cannot be traced: PyTorch cannot tell the shape of the result of {detail}",
            "Give that operator a rule with torch.library.register_fake, or use another.",
        )
    if isinstance(exception, ImportError):
        return raised, "Install that package beside openkernel, or put its file beside this one."
    if isinstance(exception, EOFError):
        return raised, "Nothing can be typed in: put the value in the file."
    return raised, _FIX_THE_FILE


def _remedy_in_library(exception: BaseException, reference: Path) -> str | None:
    """For a line of a package that the user calls, and cannot be asked to change."""
    for frame, line in reversed(list(traceback.walk_tb(exception.__traceback__))):
        file, module = frame.f_code.co_filename, frame.f_globals.get("__name__", "")
        if is_user_file(file, reference):
            break
        text = linecache.getline(file, line).strip()[:200]
        if text and module.partition(".")[0] not in _NEVER_BLAMED:
            return (
                f"It does so in {module}, line {line}:\n    {text}\n"
                "Optimize the model's parts one by one, or use "
                'torch.compile(model, backend="openkernel"), which leaves such lines to PyTorch.'
            )
    return None


def explain(exception: BaseException, reference: Path, actor: str = "the reference") -> str:
    """`actor` names the code that ran, for an exception with no frame in the user's files."""
    if isinstance(exception, WorkerError):
        return str(exception)
    if isinstance(exception, SyntaxError):
        return located(
            exception.filename or reference,
            exception.lineno,
            f"syntax error: {exception.msg}",
            "Fix the line so that Python can read the file.",
        )
    frame = _user_frame(exception, reference)
    if frame is None:
        return located(reference, None, *_cause_and_remedy(exception, actor))
    if frame.name == "<module>":
        actor = "the file"
    elif frame.name.isidentifier():
        actor = frame.name
    cause, remedy = _cause_and_remedy(exception, actor)
    if is_data_dependent(exception):
        remedy = _remedy_in_library(exception, reference) or remedy
    return located(frame.filename, frame.lineno, cause, remedy)


def blame_tracing(error: WorkerError) -> WorkerError:
    """The same failure, for a forward that is known to run in PyTorch."""
    remedy = "It runs in PyTorch but cannot be traced: write it with plain tensor operations."
    return type(error)(str(error).replace(_FIX_THE_FILE, remedy))


def as_worker_error(exception: BaseException, reference: Path, actor: str) -> WorkerError:
    if isinstance(exception, WorkerError):
        return exception
    kind = MachineError if is_out_of_memory(exception) else InputError
    return kind(explain(exception, reference, actor))
