"""Figures and foreign text as they are shown. Everything from a run passes through `plain`."""

from __future__ import annotations

import re

from kernel_code.run import Json, Run

ACCENT = "#7aa2f7"
MUTED = "#8b93a7"
FAINT = "#454c63"
GOOD = "#73d38f"
BAD = "#f7768e"
AMBER = "#e0af68"
VIOLET = "#bb9af7"
CYAN = "#7dcfff"
OUTCOME_COLORS = {"keep": GOOD, "failed": BAD, "trial": ACCENT, "discard": AMBER, "untimed": MUTED}
STATUS_COLORS = {"running": ACCENT, "done": GOOD, "failed": BAD, "killed": BAD}
RECORDED = "Recorded on an H100, not on this machine. The model's replies were scripted."
NOT_TIMED = "This run was not timed, so there is nothing to plot."

# Controls, line separators, and the marks that reorder text.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def plain(text: object) -> str:
    lines = str(text).replace("\r\n", "\n").expandtabs(4)
    return _CONTROLS.sub(lambda found: "␛" if found[0] == "\x1b" else "\ufffd", lines)


def one_line(text: object) -> str:
    return plain(text).replace("\n", " ")


def times(speedup: float | None) -> str:
    return "-" if speedup is None else f"{speedup:.{2 if speedup < 100 else 0}f}x"


def milliseconds(time_ms: float | None) -> str:
    return "-" if time_ms is None else f"{time_ms:.4g} ms"


def clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{rest:02}" if hours else f"{minutes}:{rest:02}"


def dollars(facts: Json) -> str:
    """Model calls and the GPU's rent. Where a model has no price, the rent is all that is known."""
    calls, rent = facts.get("cost_usd"), facts.get("gpu_dollars")
    if calls is None and not rent:
        return "no price"
    cost = (calls or 0) + (rent or 0)
    return f"{'over ' * (calls is None)}${cost:.{4 if 0 < cost < 0.1 else 2}f}"


def plain_run(run: Run) -> str:
    """The recorded run, where there is no terminal."""
    lines = [RECORDED, f"{run.problem}: {run.result.get('headline', '')}", ""]
    for each in run.experiments:
        speedup = times(run.speedup(each.time_ms) if each.is_timed else None)
        lines.append(f"{each.number:>3} {speedup:>7}  {each.outcome:<8}{one_line(each.change)}")
    return plain("\n".join(lines))
