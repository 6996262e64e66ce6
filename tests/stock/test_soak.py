"""The soak works, and its criterion can fail."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from soak.gauges import Gauge


def test_a_few_seconds_of_everything_lose_nothing_and_leave_nothing_behind():
    stock = Path(__file__).parent
    result = subprocess.run(
        [sys.executable, "-B", "-m", "soak", "0.04"],
        env=os.environ | {"PYTHONPATH": f"{stock}:{stock.parent}"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    for part in (
        "stalls that spilled",
        "gap notices",
        "topics provided",
        "jobs acknowledged",
        "resumes",
    ):
        assert part in result.stdout


@pytest.mark.parametrize(
    ("shape", "is_flat"),
    [
        pytest.param(lambda t: min(t, 100) * 50, True, id="a warm-up"),
        pytest.param(lambda t: t % 10 * t, True, id="ever higher peaks"),
        pytest.param(lambda t: t // 5, False, id="a slow leak"),
        pytest.param(lambda t: t // 5 + t % 10 * 1000, False, id="a leak under peaks"),
    ],
)
def test_only_a_rising_floor_is_growth(shape, is_flat):
    assert Gauge("memory", slack=10, samples=[shape(t) for t in range(300)]).is_flat == is_flat
