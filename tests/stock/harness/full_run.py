"""The mark of a test that is slow, and that one preset is enough for."""

import os

import pytest

only_in_full_run = pytest.mark.skipif(
    "SPILLWAY_FULL" not in os.environ, reason="one preset is enough"
)
