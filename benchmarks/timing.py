"""Time contenders in turn on one core, and print their speeds side by side."""

import os
import platform
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from statistics import median

from threadpoolctl import threadpool_limits

from ngg_stream.cli.terminal import write_table


@contextmanager
def one_core() -> Iterator[None]:
    """Limit thread pools to one thread and, on Linux, this process and its children to one core."""
    with threadpool_limits(1):
        if not hasattr(os, "sched_setaffinity"):
            yield
            return
        cores = os.sched_getaffinity(0)
        os.sched_setaffinity(0, {max(cores)})
        try:
            yield
        finally:
            os.sched_setaffinity(0, cores)


def time_in_turn(
    contenders: Mapping[str, Callable[[], object]],
    rounds: int,
    clock: Callable[[], float] = time.process_time,
) -> dict[str, list[float]]:
    """Return each contender's seconds in each round, after one round that is not counted.

    Taking turns spreads the machine's changes of pace over all of them.
    """
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    with one_core():
        for _ in range(rounds + 1):
            for name, run in contenders.items():
                start = clock()
                run()
                seconds[name].append(clock() - start)
    return {name: times[1:] for name, times in seconds.items()}


def print_speeds(seconds: Mapping[str, list[float]], posts: int) -> None:
    """Print posts per CPU-second, and how many times as fast the first contender is as each."""
    first, ours = next(iter(seconds.items()))
    print(
        f"Posts per CPU-second on one core, {len(ours)} rounds "
        f"({platform.machine()}, Python {platform.python_version()})",
        flush=True,
    )
    write_table(
        ["", "median", "slowest", "fastest", f"{first} is"],
        (
            [
                name,
                *(f"{posts / pick(times):,.0f}" for pick in (median, max, min)),
                f"{median(times) / median(ours):.2f}x",
            ]
            for name, times in seconds.items()
        ),
    )
