"""The sets of problems that get a score. A set gets one only if each of its problems has a row."""

from collections.abc import Mapping
from dataclasses import dataclass

import suite
from tables import Kind, Measured

KINDS = {"conv": "convolutions", "matmul": "matmul", "other": "the rest"}


@dataclass(frozen=True)
class Group:
    name: str
    keys: list[str]
    parts: tuple["Group", ...] = ()

    def rows(self, table: Mapping[str, Kind]) -> list[Kind]:
        """All of them, or none."""
        is_whole = all(key in table for key in self.keys)
        return [table[key] for key in self.keys] if is_whole else []

    def why_no_score(self, table: Mapping[str, Measured]) -> str:
        done = sum(key in table for key in self.keys)
        if done == 0:
            return f"{self.name}: not measured yet."
        return f"{self.name}: no score yet, with {done} of {len(self.keys)} problems measured."


def level(number: int) -> Group:
    parts = tuple(
        Group(f"Level {number}, {title}", list(members))
        for kind, title in KINDS.items()
        if (members := suite.LISTS.get(f"level{number}-{kind}"))
    )
    return Group(f"Level {number}", suite.within(f"level{number}"), parts)


LEVELS = [level(1), level(2), level(3)]
FEW_CHANNELS = Group(
    "Convolutions with at most 8 input channels a group", list(suite.LISTS.get("few-channels", ()))
)
HELD_OUT = Group(
    "The new problems",
    suite.in_order(suite.HELD_OUT),
    tuple(
        Group(f"New {kind}", suite.within(kind)) for kind in ("operations", "chains", "networks")
    ),
)


def with_parts(groups: list[Group]) -> list[Group]:
    return [each for group in groups for each in (group, *group.parts)]
