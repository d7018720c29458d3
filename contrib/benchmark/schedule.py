"""Chooses the row to sample next, so that a rare placement is spent on the rows that lack it."""

from collections import Counter
from math import sqrt

from .comparison import Comparison
from .placement import Placement, placement_of
from .results import Sample
from .rows import Row


class Schedule:
    """A turn is one sample of one row from every contender."""

    def __init__(self, rows: list[Row], earlier: list[Comparison]) -> None:
        self.rows = rows
        self.placement = Placement.ANY  # as last probed
        self.turns = Counter({(each.row, each.placement): each.fewest_samples for each in earlier})
        self.turn_seconds: dict[Row, float] = {}
        self.unvisited = set(rows) - {each.row for each in earlier}

    def _service(self, row: Row) -> tuple[float, int]:
        """The square root gives slow rows fewer turns, though more time."""
        turns = self.turns[row, self.placement] + self.turns[row, Placement.ANY]
        return turns * sqrt(self.turn_seconds.get(row, 0)), row.size

    def next_row(self, overdue: bool) -> Row | None:
        """Once overdue, only rows that never had a turn get one."""
        rows = [row for row in self.rows if not overdue or row in self.unvisited]
        return min(rows, key=self._service) if rows else None

    def record(self, turn: list[Sample], seconds: float) -> None:
        row, probes_ns = turn[-1].row, turn[-1].probes_ns
        if probes_ns:
            self.placement = placement_of(probes_ns[1])
        self.turns[row, self.placement if probes_ns else Placement.ANY] += 1
        self.turn_seconds[row] = seconds
        self.unvisited.discard(row)
