"""nerfstudio's viewer abandons a render by raising from a trace function, at any line, even while a lock is held."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Suspends this thread's trace function."""
    tracer = sys.gettrace()
    sys.settrace(None)
    try:
        yield
    finally:
        sys.settrace(tracer)
