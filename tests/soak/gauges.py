"""What the router holds of the machine, and whether that is flat."""

import contextlib
import os
import re
from dataclasses import dataclass, field
from pathlib import Path


def memory(router):
    """In KiB, without the program's own pages, which the kernel may take and give back."""
    status = Path(f"/proc/{router.process.pid}/status").read_text()
    return sum(map(int, re.findall(r"^(?:RssAnon|VmSwap):\s*(\d+)", status, re.MULTILINE)))


def descriptors(router):
    return len(os.listdir(f"/proc/{router.process.pid}/fd"))


def stored(router):
    """In KiB."""
    total = 0
    for directory, _, names in os.walk(router.data_dir):
        for name in names:
            with contextlib.suppress(FileNotFoundError):
                total += Path(directory, name).stat().st_size
    return total // 1024


def cpu_seconds(router):
    fields = Path(f"/proc/{router.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@dataclass
class Gauge:
    """Load makes peaks, but only a leak raises the floor. The first third is the warm-up."""

    name: str
    slack: int
    samples: list = field(default_factory=list)

    @property
    def floors(self):
        """The lowest sample of the middle third, and of the last."""
        third = len(self.samples) // 3
        return min(self.samples[third : 2 * third]), min(self.samples[2 * third :])

    @property
    def is_flat(self):
        middle, last = self.floors
        return last <= middle + self.slack
