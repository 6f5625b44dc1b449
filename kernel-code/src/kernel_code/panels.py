"""The text of the header, the chat and the profiling summary."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from rich.console import Group
from rich.table import Table
from rich.text import Text

from kernel_code import words
from kernel_code.run import Json, Note, Run
from kernel_code.words import FAINT, MUTED, one_line, plain

MOST_NOTES = 100
LONGEST_NOTE = 4000
ROLES = {
    "intent": ("Intent", words.VIOLET),
    "generator": ("Generator", words.ACCENT),
    "critic": ("Critic", words.AMBER),
    "you": ("You", words.GOOD),
    "knowledge": ("Knowledge", words.CYAN),
    "error": ("Error", words.BAD),
    "result": ("Result", words.GOOD),
}


def standing(run: Run) -> Text:
    """The final check's figures once there are any. Until then the best so far."""
    if not run.is_timed:
        return Text("not timed", words.AMBER)
    if speedup := run.result.get("speedup"):
        text = Text.assemble((words.times(speedup), "bold"), (f" {run.baseline}", MUTED))
        if over_compile := run.result.get("speedup_vs_compile"):
            text.append(f"  {words.times(over_compile)}", "bold").append(" compile", MUTED)
        return text
    speedup = run.speedup(run.best.time_ms) if run.best else None
    return Text.assemble((words.times(speedup), "bold"), (" so far", MUTED)) if speedup else Text()


def spread(left: Text, right: Text) -> Table:
    grid = Table.grid(expand=True, padding=(0, 0, 0, 2))
    grid.add_column(ratio=1, no_wrap=True)
    grid.add_column(justify="right", no_wrap=True)
    grid.add_row(left, right)
    return grid


def header(run: Run) -> Group:
    facts = run.facts
    status = "paused" if facts.get("paused") else facts["status"]
    first = spread(
        Text.assemble(
            (f"● {status}", words.STATUS_COLORS.get(status, words.AMBER)),
            (f"  run {run.number}  ", MUTED),
            (one_line(run.problem), "bold"),
        ),
        standing(run),
    )
    gpu = str(facts.get("gpu", "")).removeprefix("NVIDIA ")
    setting = [gpu, f"{facts['backend']} back end", facts.get("model", "no model")]
    second = spread(
        Text(one_line(" · ".join(setting)), MUTED),
        Text(f"{words.clock(facts['seconds'])} · {words.dollars(facts)}"),
    )
    return Group(first, second)


def told(note: Note) -> Text:
    body = plain(note.text[:LONGEST_NOTE]).rstrip()
    if note.role not in ROLES:
        return Text(body, MUTED)
    name, color = ROLES[note.role]
    number = "" if note.number is None else f" {'' if note.role == 'intent' else '#'}{note.number}"
    title = f"from the {note.title}" if note.role == "intent" else note.title
    return Text.assemble((name + number, f"bold {color}"), (f" {one_line(title)}\n", color), body)


def chat(notes: Sequence[Note]) -> Text:
    text = Text()
    last_role = ""
    for note in notes[-MOST_NOTES:]:
        if last_role:
            text.append("\n" if last_role == note.role == "progress" else "\n\n")
        text.append(told(note))
        last_role = note.role
    return text


class Shares(NamedTuple):
    """Percentages of the peaks."""

    bandwidth: float | None
    compute: float | None
    l2_hits: float | None = None
    occupancy: float | None = None
    kernel: str | None = None  # whose counters these are


def shares_of(run: Run, experiment: Json) -> Shares:
    """The longest kernel's counters, or else the problem's bytes and FLOPs over the call's time."""
    for kernel in experiment.get("profile", {}).get("kernels", [])[:1]:
        if counters := kernel["counters"]:
            return Shares(
                bandwidth=counters.get("dram_pct"),
                compute=counters.get("sm_pct"),
                l2_hits=counters.get("l2_hit_pct"),
                occupancy=counters.get("occupancy_pct"),
                kernel=kernel["name"],
            )
    time_ms = experiment.get("time_ms") if experiment["outcome"] != "failed" else None
    roofline = run.facts.get("roofline", {})
    bandwidth, compute = (
        1e5 * roofline[work] / time_ms / peak if time_ms and peak and work in roofline else None
        for work, peak in zip(("bytes", "flops"), run.peaks(), strict=True)
    )
    return Shares(bandwidth, compute)


def gauge(label: str, percent: float | None, cells: int) -> Text:
    text = Text(f"{label:<10}", MUTED)
    if percent is None:
        return text.append("not measured", MUTED)
    filled = round(cells * min(percent, 100) / 100)
    text.append("━" * filled, words.ACCENT).append("━" * (cells - filled), FAINT)
    return text.append(f"{percent:>4.0f}%", "bold")


def profile_summary(run: Run, experiment: Json | None, width: int) -> Text:
    if not run.is_timed:
        return Text("Not timed, so not profiled.", MUTED)
    if experiment is None:
        return Text("Nothing to profile yet." if run.is_live else "Nothing was profiled.", MUTED)
    if experiment["outcome"] == "failed":
        return Text(one_line(experiment.get("feedback", "")), words.BAD)
    shares = shares_of(run, experiment)
    bottleneck = experiment.get("diagnosis", {}).get("bottleneck", "not diagnosed")
    source = f"counters of {shares.kernel}" if shares.kernel else "from the call's time"
    lines = [
        Text.assemble(
            ("Bottleneck ", MUTED),
            (one_line(bottleneck), f"bold {words.AMBER}"),
            (f" · {one_line(source)}", MUTED),
        )
    ]
    half = (width + 2) // 2
    cells = max(min(half - 17, 24), 0)
    for left, right in [
        (("Bandwidth", shares.bandwidth), ("L2 hits", shares.l2_hits)),
        (("Compute", shares.compute), ("Occupancy", shares.occupancy)),
    ]:
        first = gauge(*left, cells)
        first.truncate(half, pad=True)
        lines.append(first + gauge(*right, cells))
    for line in lines:
        line.truncate(width, overflow="ellipsis")
    return Text("\n").join(lines)
