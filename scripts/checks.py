"""How the benchmarks, the chaos runs and the deployment tests fail and wait."""

import time
from collections.abc import Callable

PATIENCE_SECONDS = 60


class Failure(Exception):
    """The product has not done what it promises."""


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise Failure(otherwise)


def wait_for(
    what: str, condition: Callable[[], object], every: float = 0.05, patience: float = PATIENCE_SECONDS
) -> None:
    deadline = time.monotonic() + patience
    while not condition():
        require(time.monotonic() < deadline, f"gave up waiting for {what}")
        time.sleep(every)
