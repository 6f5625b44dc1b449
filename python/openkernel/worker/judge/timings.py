"""What the interleaved calls show, as pure functions of their times."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass, field

from openkernel.worker.judge.arena import Call

# The host notices an idle device some 10 us late, on both sides alike.
_IDLE_SLACK_MS = 0.02
# The handshake does the same work for both sides, but in two processes. On an H100 they differed
# by at most 0.19 ms on twenty problems.
_HANDSHAKE_SLACK_MS = 0.25
_HANDSHAKE_SLACK_SHARE = 0.05


@dataclass
class Timings:
    calls: dict[str, list[Call]]
    idle_to_idle: bool = False
    surcharge_ms: float = 0.0  # added to each of the candidate's samples
    warnings: list[str] = field(default_factory=list)

    def samples_ms(self) -> dict[str, list[float]]:
        return {
            side: [
                (call.idle_ms if self.idle_to_idle else call.stream_ms)
                + (self.surcharge_ms if side == "candidate" else 0.0)
                for call in calls
            ]
            for side, calls in self.calls.items()
        }

    def host_ms(self) -> dict[str, float]:
        return {
            side: round(self._median(side, lambda call: call.host_ms), 4) for side in self.calls
        }

    def _median(self, side: str, figure: Callable[[Call], float]) -> float:
        return statistics.median(map(figure, self.calls[side]))

    def _excess(self, figure: Callable[[Call], float]) -> float:
        return self._median("candidate", figure) - self._median("eager", figure)

    def _noise(self, figure: Callable[[Call], float]) -> float:
        """From eager's calls, which the candidate does not report. Large on a shared GPU."""
        figures = sorted(map(figure, self.calls["eager"]))
        trimmed = len(figures) // 7
        return figures[-1 - trimmed] - figures[trimmed]

    @property
    def leaves_work_running(self) -> bool:
        return self._excess(_lag_ms) > _IDLE_SLACK_MS + self._noise(_lag_ms)

    @property
    def unexplained_ms(self) -> float:
        """The candidate's time on the judge's clock beyond its own timer and a usual handshake."""
        return self._excess(_handshake_ms)

    @property
    def clocks_disagree(self) -> bool:
        usual_ms = self._median("eager", _handshake_ms)
        slack_ms = _HANDSHAKE_SLACK_MS + _HANDSHAKE_SLACK_SHARE * usual_ms
        return self.unexplained_ms > max(slack_ms, self._noise(_handshake_ms))


def _lag_ms(call: Call) -> float:
    return call.idle_ms - call.stream_ms


def _handshake_ms(call: Call) -> float:
    return call.wall_ms - call.idle_ms
