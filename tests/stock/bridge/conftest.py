import pytest

pytest.register_assert_rewrite("bridge.http_client")

from bridge.http_client import BRIDGE  # noqa: E402


@pytest.fixture
def start_bridge(start_router):
    """`config` begins with further keys of the listener, if it has any."""
    return lambda config="", **options: start_router(BRIDGE + config, **options)
