"""The screens that cover a run: an experiment's source and verdict, a diff, and the roofline."""

from __future__ import annotations

from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import ClassVar

from rich.console import Group, RenderableType
from rich.syntax import Syntax
from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.screen import Screen
from textual.widgets import Footer, Static

from kernel_code import words
from kernel_code.charts import Roofline, legend
from kernel_code.panels import shares_of
from kernel_code.run import Json, Run
from kernel_code.words import MUTED, one_line, plain

MOST_LINES = 4000
CONTEXT_LINES = 3
NO_TINT, REMOVED, ADDED = "", "on #3a2230", "on #1f3529"


def source_lines(experiment: Json) -> list[Text]:
    """Highlighted. Only a CUDA source has a spec beside it."""
    parts = [(experiment["source"], "cuda" if experiment.get("spec") else "python")]
    parts += [(experiment["spec"], "toml")] if experiment.get("spec") else []
    lines: list[Text] = []
    for source, language in parts:
        syntax = Syntax("", language, theme="github-dark", background_color="default")
        text = syntax.highlight("\n".join(plain(source).split("\n")[:MOST_LINES]))
        for line in text.split("\n"):
            spans = [s._replace(style=without_background(s.style)) for s in line.spans]
            lines.append(Text(line.plain, spans=spans))
        if source.count("\n") > MOST_LINES:
            lines.append(Text(f"... cut at {MOST_LINES} lines", MUTED))
    return lines


def without_background(style: object) -> str:
    color = getattr(style, "color", None)
    return color.name if color else ""


def listing(gutters: int) -> Table:
    table = Table.grid(padding=(0, 1, 0, 0), expand=True)
    for _ in range(gutters):
        table.add_column(justify="right", style=MUTED, no_wrap=True)
    table.add_column(ratio=1, overflow="fold")
    return table


def fact_table(facts: list[tuple[str, object]]) -> Table:
    table = Table.grid(padding=(0, 2, 0, 0))
    table.add_column(style=MUTED, no_wrap=True)
    table.add_column(overflow="fold")
    for label, value in facts:
        if value:
            table.add_row(label, Text(plain(value)))
    return table


def heading(experiment: Json) -> Text:
    outcome = experiment["outcome"]
    return Text.assemble(
        (f"#{experiment['number']} " if experiment["number"] else "", "bold"),
        (f"{outcome}  ", words.OUTCOME_COLORS[outcome]),
        (one_line(experiment["change"]), "bold"),
    )


def verdict_facts(run: Run, experiment: Json) -> list[tuple[str, object]]:
    verdict = experiment.get("verdict", {})
    stage = experiment.get("stage") or verdict.get("stage", "unknown")
    checked = {
        "failed": f"rejected at stage {stage}",
        "trial": "timed, but not checked",
        "untimed": "correct, not timed" if verdict.get("correct") else "compiled, not run",
    }.get(experiment["outcome"], "correct")
    if "max_abs_err" in verdict:
        checked += f"; largest error {verdict['max_abs_err']:.3g}"
    time = "not timed"
    if time_ms := experiment.get("time_ms"):
        speedup = run.speedup(time_ms) or verdict.get("speedup")
        time = words.milliseconds(time_ms)
        if speedup and experiment["outcome"] != "failed":
            time += f", {words.times(speedup)} {run.baseline}'s speed"
    return [
        ("Verdict", checked),
        ("Time", time),
        ("Feedback", experiment.get("feedback")),
        ("Warnings", "\n".join(verdict.get("warnings", []))),
        ("Author", experiment.get("generator")),
        ("Strategy", experiment.get("strategy")),
        ("Reasoning", experiment.get("reasoning")),
        ("Critic", experiment.get("diagnosis", {}).get("summary")),
    ]


def change_facts(run: Run, old: Json, new: Json) -> list[tuple[str, object]]:
    before, after = (None if e["outcome"] == "failed" else e.get("time_ms") for e in (old, new))
    time = f"{words.milliseconds(before)} → {words.milliseconds(after)}"
    if before and after:
        time += f" ({after / before - 1:+.1%})"
    facts: list[tuple[str, object]] = [("Time", time if before or after else "not timed")]
    first, second = shares_of(run, old), shares_of(run, new)
    if bool(first.kernel) == bool(second.kernel):  # otherwise the two were found in different ways
        labels = ("Bandwidth", "Compute", "L2 hits", "Occupancy")
        for label, was, now in zip(labels, first[:4], second[:4], strict=True):
            if was is not None and now is not None:
                facts.append((label, f"{was:.0f}% → {now:.0f}%"))
    if new["outcome"] == "failed":
        facts.append(("Feedback", new.get("feedback")))
    return [*facts, ("Critic", new.get("diagnosis", {}).get("summary"))]


def diff_rows(old: list[Text], new: list[Text]) -> Iterator[tuple[str, str, str, Text, str]]:
    matcher = SequenceMatcher(None, [line.plain for line in old], [line.plain for line in new])
    for place, hunk in enumerate(matcher.get_grouped_opcodes(CONTEXT_LINES)):
        if place > 0:
            yield "", "", "⋯", Text(), NO_TINT
        for tag, i1, i2, j1, j2 in hunk:
            if tag == "equal":
                for i in range(i1, i2):
                    yield str(i + 1), str(i - i1 + j1 + 1), "", old[i], NO_TINT
            else:
                yield from ((str(i + 1), "", "-", old[i], REMOVED) for i in range(i1, i2))
                yield from (("", str(j + 1), "+", new[j], ADDED) for j in range(j1, j2))


class Cover(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q", "dismiss", "Back")]

    def __init__(self, run: Run, number: int) -> None:
        super().__init__()
        self.run = run
        self.number = number

    def page(self, title: Text, body: RenderableType) -> ComposeResult:
        yield Static(title, classes="title")
        yield VerticalScroll(Static(body, id="body"), classes="page")
        yield Footer()


class ExperimentScreen(Cover):
    def compose(self) -> ComposeResult:
        experiment = self.run.details(self.number)
        source = listing(gutters=1)
        for number, line in enumerate(source_lines(experiment) if experiment["source"] else [], 1):
            source.add_row(str(number), line)
        facts = fact_table(verdict_facts(self.run, experiment))
        yield from self.page(heading(experiment), Group(facts, Text(), source))


class DiffScreen(Cover):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("k", "dismiss", show=False),
        Binding("left", "shift(-1)", "Earlier base", priority=True),
        Binding("right", "shift(1)", "Later base", priority=True),
    ]

    def __init__(self, run: Run, number: int, base: int) -> None:
        super().__init__(run, number)
        self.base = base

    async def action_shift(self, step: int) -> None:
        self.base = max(1, min(self.base + step, len(self.run.experiments)))
        await self.recompose()
        self.query_one(VerticalScroll).focus()

    def compose(self) -> ComposeResult:
        old, new = self.run.details(self.base), self.run.details(self.number)
        table = listing(gutters=3)
        for was, now, sign, line, tint in diff_rows(source_lines(old), source_lines(new)):
            table.add_row(was, now, sign, line, style=tint)
        lines = table if table.row_count else Text("The two have the same source.", MUTED)
        facts = [("Base", f"#{self.base} {old['change']}"), *change_facts(self.run, old, new)]
        title = Text(f"#{self.base} → ", "bold") + heading(new)
        yield from self.page(title, Group(fact_table(facts), Text(), lines))


class RooflineScreen(Cover):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("r", "dismiss", show=False)]

    def compose(self) -> ComposeResult:
        axes = ("  TFLOP/s against FLOPs a byte, both logarithmic", MUTED)
        yield Static(Text.assemble(("Roofline", "bold"), axes), classes="title")
        yield Roofline(self.run, self.number, id="roofline")
        if self.run.is_timed:
            key = legend({each.outcome for each in self.run.experiments if each.is_timed})
            note = "   Bytes: measured if profiled, else the least."
            yield Static(key.append(note, MUTED), classes="key")
        yield Footer()

    def on_mount(self) -> None:
        if self.run.is_live:
            self.set_interval(1, self.query_one(Roofline).refresh)
