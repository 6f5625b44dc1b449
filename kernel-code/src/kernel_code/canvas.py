"""A plot in characters. Lines are Braille dots, two by four to a cell; marks take a whole cell."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import groupby

from rich.text import Text

BRAILLE = 0x2800
DOTS = ((0x01, 0x02, 0x04, 0x40), (0x08, 0x10, 0x20, 0x80))
Span = tuple[float, float]


def padded(values: Iterable[float], share: float, least: float) -> Span:
    values = list(values)
    margin = max(share * (max(values) - min(values)), least)
    return min(values) - margin, max(values) + margin


class Canvas:
    def __init__(self, columns: int, rows: int, across: Span, up: Span) -> None:
        self.columns, self.rows = columns, rows
        self._across, self._up = across, up
        self._cells = [[(" ", "")] * columns for _ in range(rows)]

    def _dot_column(self, x: float) -> int:
        low, high = self._across
        return max(0, min(int((x - low) / (high - low) * 2 * self.columns), 2 * self.columns - 1))

    def _dot_row(self, y: float) -> int:
        low, high = self._up
        return max(0, min(int((high - y) / (high - low) * 4 * self.rows), 4 * self.rows - 1))

    def column_of(self, x: float) -> int:
        return self._dot_column(x) // 2

    def row_of(self, y: float) -> int:
        return self._dot_row(y) // 4

    def line(self, start: Span, end: Span, style: str) -> None:
        x0, x1 = self._dot_column(start[0]), self._dot_column(end[0])
        y0, y1 = self._dot_row(start[1]), self._dot_row(end[1])
        steps = max(abs(x1 - x0), abs(y1 - y0), 1)
        for step in range(steps + 1):
            x, y = round(x0 + (x1 - x0) * step / steps), round(y0 + (y1 - y0) * step / steps)
            earlier = ord(self._cells[y // 4][x // 2][0]) - BRAILLE
            dots = (earlier if 0 <= earlier < 0x100 else 0) | DOTS[x % 2][y % 4]
            self._cells[y // 4][x // 2] = (chr(BRAILLE + dots), style)

    def write(self, column: int, row: int, text: str, style: str) -> None:
        for place, letter in enumerate(text, column):
            if 0 <= place < self.columns:
                self._cells[row][place] = (letter, style)

    def mark(self, places: Iterable[tuple[float, float]], symbol: str, style: str) -> None:
        """There may be thousands of places, so each costs only a little arithmetic."""
        (left, right), (bottom, top) = self._across, self._up
        across, down = self.columns / (right - left), self.rows / (top - bottom)
        for column, row in {(int((x - left) * across), int((top - y) * down)) for x, y in places}:
            self._cells[min(row, self.rows - 1)][min(column, self.columns - 1)] = (symbol, style)

    def text_of(self, row: int) -> Text:
        runs = groupby(self._cells[row], key=lambda cell: cell[1])
        return Text.assemble(*(("".join(c for c, _ in cells), style) for style, cells in runs))
