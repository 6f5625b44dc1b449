"""The trajectory and the roofline, drawn to fit whatever room they have."""

from __future__ import annotations

from itertools import pairwise
from math import ceil, floor, log10

from rich.text import Text
from textual.widget import Widget

from kernel_code import words
from kernel_code.canvas import Canvas, padded
from kernel_code.run import Experiment, Run
from kernel_code.words import FAINT, MUTED, OUTCOME_COLORS

MARKS = {"trial": "○", "discard": "●", "failed": "x", "keep": "◆"}  # later ones are drawn on top
BASELINE_COLORS = {"eager": MUTED, "ref": MUTED, "compile": words.VIOLET, "floor": words.CYAN}
# The round numbers of each decade, for an axis of more than so many decades.
TICKS: dict[float, list[float]] = {3: [1], 1.5: [1, 3], 0.9: [1, 2, 5], 0: [1, 1.5, 2, 3, 5, 7]}
AXIS_COLUMNS = 8
LABEL_COLUMNS = 8
LEAST_COLUMNS = 30
LEAST_ROWS = 3


def framed(canvas: Canvas, left: dict[int, str], right: dict[int, Text], below: Text) -> Text:
    lines = []
    for row in range(canvas.rows):
        axis = (f"{left.get(row, ''):>{AXIS_COLUMNS - 1}}", MUTED)
        tick = ("┤" if row in left else "│", FAINT)
        lines.append(Text.assemble(axis, tick, canvas.text_of(row), " ", right.get(row, "")))
    lines.append(Text(" " * AXIS_COLUMNS) + below)
    return Text("\n", no_wrap=True, overflow="crop").join(lines)


def legend(outcomes: set[str]) -> Text:
    shown = [name for name in reversed(MARKS) if name in outcomes]
    return Text("  ").join(
        Text.assemble((MARKS[name], OUTCOME_COLORS[name]), (f" {name}", MUTED)) for name in shown
    )


class Chart(Widget):
    def __init__(self, run: Run, selected: int = 0, id: str | None = None) -> None:
        super().__init__(id=id)
        self.run = run
        self.selected = selected

    def render(self) -> Text:
        if not self.run.is_timed:
            return Text(words.NOT_TIMED, MUTED)
        if self.run.best is None or not self.run.best.time_ms:
            waits = "Nothing is timed yet." if self.run.is_live else "No experiment was timed."
            return Text(waits, MUTED)
        if self.size.width < LEAST_COLUMNS or self.size.height < LEAST_ROWS:
            return Text("No room to plot.", MUTED)
        return self.draw(self.size.width - AXIS_COLUMNS - LABEL_COLUMNS, self.size.height - 1)

    def draw(self, columns: int, rows: int) -> Text:
        raise NotImplementedError

    def scatter(self, canvas: Canvas, points: list[tuple[float, float, Experiment]]) -> None:
        for outcome, symbol in MARKS.items():
            places = [(x, y) for x, y, experiment in points if experiment.outcome == outcome]
            canvas.mark(places, symbol, OUTCOME_COLORS[outcome])
        for x, y, experiment in points:
            if experiment.number == self.selected and experiment.outcome in MARKS:
                style = f"reverse {OUTCOME_COLORS[experiment.outcome]}"
                canvas.mark([(x, y)], MARKS[experiment.outcome], style)


class Trajectory(Chart):
    """Faster is higher, on a logarithmic scale. Failures lie along the bottom."""

    def label(self, height: float) -> str:
        speedup = self.run.speedup(10**-height)
        return words.times(speedup) if speedup else f"{10**-height:.3g}ms"

    def marked(self, low: float, high: float) -> list[float]:
        """The heights of round figures, and last that of the best."""
        eager_ms = self.run.facts.get("eager_ms")
        if eager_ms:
            shift = log10(eager_ms)
            heights = [tick - shift for tick in ticks(low + shift, high + shift)]
        else:
            heights = [-tick for tick in ticks(-high, -low)]
        return [*heights, -log10(self.run.best_times[-1] or 1)]

    def draw(self, columns: int, rows: int) -> Text:
        run, count = self.run, len(self.run.experiments)
        heights = {e.number: -log10(e.time_ms) for e in run.experiments if e.time_ms and e.is_timed}
        baselines = [(name, -log10(time_ms)) for name, time_ms in run.baselines()]
        low, high = padded([*heights.values(), *(height for _, height in baselines)], 0.02, 0.01)
        canvas = Canvas(columns, rows, (0.5, count + 0.5), (low, high))

        left = {canvas.row_of(height): self.label(height) for height in self.marked(low, high)}
        right: dict[int, Text] = {}
        for name, height in baselines:
            row = canvas.row_of(height)
            if row in right:  # eager and torch.compile this close share a line
                if name == "compile":
                    right[row] = Text("PyTorch", MUTED)
                continue
            canvas.write(0, row, "╌" * columns, FAINT)
            left[row], right[row] = self.label(height), Text(name, BASELINE_COLORS[name])

        corners: list[tuple[float, float]] = []
        for number, (before, best) in enumerate(pairwise([None, *run.best_times]), 1):
            if best and best != before:
                corners += [(number, -log10(time_ms)) for time_ms in (before, best) if time_ms]
        for start, end in pairwise([*corners, (count + 0.5, corners[-1][1])]):
            canvas.line(start, end, words.GOOD)
        self.scatter(canvas, [(e.number, heights.get(e.number, low), e) for e in run.experiments])

        key = legend({experiment.outcome for experiment in run.experiments})
        key.truncate(columns + LABEL_COLUMNS - len(f" #{count}"))
        key.pad_right(max(columns - key.cell_len - len(f" #{count}"), 0))
        return framed(canvas, left, right, key.append(f" #{count}", MUTED))


class Roofline(Chart):
    """Log-log. A candidate's bytes are those measured, or else the least that the problem needs."""

    def draw(self, columns: int, rows: int) -> Text:
        run = self.run
        roofline = run.facts.get("roofline", {})
        if not roofline.get("flops") or not roofline.get("bytes"):
            return Text("This run has no count of FLOPs and bytes, and so no roofline.", MUTED)

        def point(time_ms: float, moved: float | None) -> tuple[float, float]:
            flops = roofline["flops"]
            return log10(flops / (moved or roofline["bytes"])), log10(flops / time_ms / 1e9)

        dram_bytes = run.dram_bytes()
        points = [
            (*point(each.time_ms, dram_bytes.get(each.number)), each)
            for each in run.experiments
            if each.time_ms and each.is_timed
        ]
        baselines = [(name, *point(time_ms, None)) for name, time_ms in run.baselines()]
        bandwidth, compute = (peak and log10(peak / 1e12) for peak in run.peaks())
        xs = [x for x, _, _ in points] + [x for _, x, _ in baselines]
        if bandwidth is not None and compute is not None:
            xs.append(compute - bandwidth)
        first, last = padded(xs, 0.1, 0.6)

        def roof(x: float) -> float:
            slope = None if bandwidth is None else x + bandwidth
            return min(limit for limit in (slope, compute) if limit is not None)

        ys = [y for _, y, _ in points] + [y for _, _, y in baselines] + [roof(first), roof(last)]
        low, high = padded(ys, 0.05, 0.05)
        canvas = Canvas(columns, rows, (first, last), (low, high))
        bends = sorted({first, last, *xs[-1:]})
        for start, end in pairwise(bends):
            canvas.line((start, roof(start)), (end, roof(end)), words.CYAN)
        self.scatter(canvas, points)
        labels: dict[int, list[str]] = {}
        for name, x, y in baselines:
            if name != "floor":
                canvas.mark([(x, y)], "■", BASELINE_COLORS[name])
                labels.setdefault(canvas.row_of(y), []).append(name)
        for row, names in labels.items():
            label, column = ", ".join(names), canvas.column_of(baselines[0][1])
            fits = column + 2 + len(label) <= columns
            start = column + 2 if fits else column - 1 - len(label)
            canvas.write(start, row, label, BASELINE_COLORS[names[-1]])

        left = {canvas.row_of(y): f"{10**y:g}" for y in ticks(low, high)}
        below = Canvas(columns, 1, (first, last), (0, 1))
        for x in ticks(first, last):
            below.write(below.column_of(x), 0, f"{10**x:g}", MUTED)
        right = {canvas.row_of(roof(last)): Text("peak", words.CYAN)}
        return framed(canvas, left, right, below.text_of(0))


def ticks(low: float, high: float) -> list[float]:
    """The logarithms of round numbers between two logarithms."""
    factors = next(factors for decades, factors in TICKS.items() if high - low > decades)
    every = (n + log10(factor) for n in range(floor(low), ceil(high)) for factor in factors)
    return [tick for tick in every if low <= tick <= high]
