"""A cap on the router's memory, under which a missing limit ends it."""

import functools

from harness.router import BINARY

MIB = 1 << 20


@functools.cache
def is_sanitized():
    program = BINARY.read_bytes()
    return b"__asan_init" in program or b"__tsan_init" in program


def memory_cap(data=384 * MIB):
    """As `rlimits`. Thread stacks count, and a sanitizer's terabytes of shadow memory would too."""
    return None if is_sanitized() else {"data": data, "stack": 8 * MIB}
