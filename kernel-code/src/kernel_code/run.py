"""One run as the app holds it, kept up to date from the engine's feed."""

from __future__ import annotations

from pathlib import PurePath
from typing import Any, NamedTuple

from kernel_code.engine import Feed

Json = dict[str, Any]


class Experiment(NamedTuple):
    number: int
    parent: int | None
    intent: int | None
    time_ms: float | None
    outcome: str  # keep, discard, failed, trial (timed, unchecked) or untimed
    change: str

    @property
    def is_timed(self) -> bool:
        return bool(self.time_ms) and self.outcome != "failed"


class Note(NamedTuple):
    role: str
    text: str
    title: str = ""
    number: int | None = None


def news_path(number: int, event: int = 0, experiments: int = 0) -> str:
    return f"run/{number}/since/{event}/{experiments}"


class Run:
    def __init__(self, feed: Feed, number: int) -> None:
        self.feed = feed
        self.number = number
        self.is_recorded = bool(feed.flags)
        self.facts: Json = {}
        self.experiments: list[Experiment] = []
        self.notes: list[Note] = []
        self.best: Experiment | None = None
        self.best_times: list[float | None] = []  # after each experiment
        self._event = 0
        self._intents: set[int] = set()
        self.update()

    def update(self) -> bool:
        """Returns whether more than the clock has moved."""
        news = self.feed.get(news_path(self.number, self._event, len(self.experiments)))
        changed = news["event"] != self._event or news["run"]["status"] != self.facts.get("status")
        self.facts, self._event = news["run"], news["event"]
        for row in news["experiments"]:
            self._add(Experiment(*row))
        for note in news.get("notes", ()):
            if note["role"] == "intent":
                if note["number"] in self._intents:
                    continue  # only its priority has changed
                self._intents.add(note["number"])
            self.notes.append(Note(**note))
        return bool(changed or news["experiments"])

    def _add(self, experiment: Experiment) -> None:
        """A kept time was checked, and so overrules the faster ones that were not."""
        self.experiments.append(experiment)
        best_ms = self.best.time_ms if self.best else None
        leads = experiment.outcome == "trial" and (
            best_ms is None or (experiment.time_ms or best_ms) < best_ms
        )
        if experiment.outcome == "keep" or leads:
            self.best = experiment
        self.best_times.append(self.best.time_ms if self.best else None)

    def details(self, number: int) -> Json:
        """Number 0 is the result."""
        found: Json = self.feed.get(f"run/{self.number}/experiment/{number}")
        return found

    def dram_bytes(self) -> dict[int, float | None]:
        """Of each experiment that was profiled."""
        return dict(self.feed.get(f"run/{self.number}/traffic"))

    def speedup(self, time_ms: float | None) -> float | None:
        eager_ms = self.facts.get("eager_ms")
        return eager_ms / time_ms if eager_ms and time_ms else None

    @property
    def problem(self) -> str:
        return PurePath(self.facts["reference"]).stem

    @property
    def baseline(self) -> str:
        """What speedups are over. A CUDA file may be its own reference."""
        return "ref" if self.facts["reference"].endswith(".cu") else "eager"

    @property
    def is_live(self) -> bool:
        return bool(self.facts["status"] == "running")

    @property
    def is_timed(self) -> bool:
        return bool(self.facts.get("timed"))

    @property
    def result(self) -> Json:
        found = self.facts.get("result")
        return found if isinstance(found, dict) else {}

    def baselines(self) -> list[tuple[str, float]]:
        """Those of eager, torch.compile and the floor that are known, in milliseconds."""
        times = {
            self.baseline: self.facts.get("eager_ms"),
            "compile": self.facts.get("compile_ms"),
            "floor": self.facts.get("roofline", {}).get("t_min_ms"),
        }
        return [(name, time_ms) for name, time_ms in times.items() if time_ms]

    def peaks(self) -> tuple[float | None, float | None]:
        """Bytes and FLOPs a second. An older run has only the one that set its floor."""
        if peaks := self.facts.get("peaks"):
            return peaks.get("bytes_per_s"), peaks.get("flops_per_s")
        roofline = self.facts.get("roofline", {})
        if not roofline.get("t_min_ms"):
            return None, None
        if roofline["bound"] == "memory":
            return 1e3 * roofline["bytes"] / roofline["t_min_ms"], None
        return None, 1e3 * roofline["flops"] / roofline["t_min_ms"]
