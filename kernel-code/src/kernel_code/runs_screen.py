"""The list of runs."""

from __future__ import annotations

from datetime import datetime
from pathlib import PurePath
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.widgets import DataTable, Footer, Static

from kernel_code import words
from kernel_code.engine import EngineError, Feed
from kernel_code.run import Json

POLL_S = 2
MOST_RUNS = 300
LONGEST_NAME = 22
COLUMNS = ("Run", "Problem", "Status", "Speedup", "Tried", "Cost", "Started", "GPU", "Model")
NO_RUNS = """\
No runs yet. Start one, or see one that was recorded on an H100:

  kernel-code optimize --reference FILE
  kernel-code --example"""


def cells_of(run: Json, name_width: int) -> list[Text]:
    name = Text(words.one_line(PurePath(run["reference"]).stem))
    if run["command"] != "optimize":
        name.append(f" {words.one_line(run['command'])}", words.MUTED)
    name.truncate(name_width, overflow="ellipsis")
    started = datetime.fromisoformat(run["started_at"]).astimezone()
    return [
        Text(str(run["id"]), words.MUTED, justify="right"),
        name,
        Text(run["status"], words.STATUS_COLORS.get(run["status"], words.AMBER)),
        Text(words.times(run["speedup"]) if run["timed"] else "not timed", justify="right"),
        Text(str(run["experiments"]), justify="right"),
        Text(words.dollars(run), justify="right"),
        Text(f"{started:%b %d %H:%M}", words.MUTED),
        Text(words.one_line(run["gpu"] or "").removeprefix("NVIDIA "), words.MUTED),
        Text(words.one_line(run["model"] or ""), words.MUTED),
    ]


class RunsScreen(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", "Open", priority=True),
        Binding("d", "app.dashboard('/')", "Dashboard"),
    ]

    def __init__(self, feed: Feed) -> None:
        super().__init__()
        self.feed = feed
        self.runs: list[Json] | None = None

    def compose(self) -> ComposeResult:
        yield Static(classes="title")
        yield Static(Text(NO_RUNS), id="no-runs")
        yield DataTable(cursor_type="row", cursor_foreground_priority="renderable")
        yield Footer()

    def on_mount(self) -> None:
        self.poll()
        self.set_interval(POLL_S, self.poll)

    def on_resize(self) -> None:
        self.fill()

    def poll(self) -> None:
        try:
            listed = self.feed.get("runs")
        except EngineError as error:
            self.app.exit(error)
            return
        runs = listed["runs"][:MOST_RUNS]
        if runs == self.runs:
            return
        note = "  recorded on an H100" if listed["recorded"] else ""
        if len(runs) < listed["total"]:
            note += f"  the newest {len(runs)} of {listed['total']}"
        self.query_one(".title", Static).update(
            Text.assemble(("Runs", "bold"), (note, words.MUTED))
        )
        chosen = self.chosen()
        self.runs = runs
        self.fill(chosen)

    def chosen(self) -> int | None:
        return self.runs[self.query_one(DataTable).cursor_row]["id"] if self.runs else None

    def fill(self, chosen: int | None = None) -> None:
        runs, table = self.runs or [], self.query_one(DataTable)
        chosen = chosen or self.chosen()
        self.query_one("#no-runs").display = not runs
        table.display = bool(runs)
        width = self.app.size.width
        count = len(COLUMNS) if width >= 120 else len(COLUMNS) - 2
        name_width = max(width - (98 if width >= 120 else 58), LONGEST_NAME)
        rows = [cells_of(run, name_width)[:count] for run in runs]
        table.clear(columns=True)
        # Left to measure its own columns, the table may first draw them as narrow as their names.
        for name, *cells in zip(COLUMNS[:count], *rows, strict=True):
            table.add_column(name, width=max([len(name), *(cell.cell_len for cell in cells)]))
        table.add_rows(rows)
        table.move_cursor(row=next((i for i, run in enumerate(runs) if run["id"] == chosen), 0))
        table.focus()

    async def on_data_table_row_selected(self) -> None:
        await self.action_open()

    async def action_open(self) -> None:
        if number := self.chosen():
            await self.app.run_action(f"open_run({number})")
