"""The raw outcome of a run, and its JSON file."""

import json
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from . import BenchError
from .rows import Link, Row
from .workloads import ALL_TESTS

TERN = "tern"


def is_peer(contender: str) -> bool:
    return not contender.startswith(TERN)


@dataclass(frozen=True)
class Sample:
    contender: str
    row: Row
    value: float  # in the unit of the row's kind
    p99: float | None
    probes_ns: tuple[float, float] | None  # before and after; None where placement is ignored


@dataclass
class Results:
    setup: dict[str, str] = field(default_factory=dict)  # machine and options, for the reader
    contenders: dict[str, str] = field(default_factory=dict)  # name: description
    samples: list[Sample] = field(default_factory=list)
    udp_counters: dict[Link, Counter[str]] = field(default_factory=dict)

    def save(self, path: Path) -> None:
        samples = [
            {
                "contender": sample.contender,
                "test": sample.row.test.name,
                "size": sample.row.size,
                "link": sample.row.link,
                "value": sample.value,
                "p99": sample.p99,
                "probes_ns": sample.probes_ns,
            }
            for sample in self.samples
        ]
        path.write_text(json.dumps({**vars(self), "samples": samples}) + "\n")

    def load(self, path: Path) -> None:
        """Adds a saved run to this one."""
        try:
            saved = json.loads(path.read_text())
            self.setup.update(saved["setup"])
            self.contenders.update(saved["contenders"])
            for link, counters in saved["udp_counters"].items():
                self.count_udp(Link(link), Counter(counters))
            for entry in saved["samples"]:
                row = Row(ALL_TESTS[entry["test"]], entry["size"], Link(entry["link"]))
                pair = entry["probes_ns"]
                probes = (pair[0], pair[1]) if pair else None
                self.samples.append(
                    Sample(entry["contender"], row, entry["value"], entry["p99"], probes)
                )
        except (ValueError, KeyError, TypeError) as error:
            raise BenchError(f"{path} is not a file written by --save ({error!r})") from error

    def count_udp(self, link: Link, counters: Counter[str]) -> None:
        self.udp_counters.setdefault(link, Counter()).update(counters)
