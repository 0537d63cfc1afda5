"""Thread helpers that let the stages of an offline job run at the same time."""

import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from vine_seg_ros.core.machine.cpu import default_threads

T = TypeVar("T")


def prefetch(items: Iterable[T], depth: int = 4) -> Generator[T, None, None]:
    """Iterate on another thread, up to `depth` items ahead of the consumer. No item may be None."""
    source = iter(items)
    pool = ThreadPoolExecutor(1)
    try:
        coming = deque(pool.submit(next, source, None) for _ in range(depth))
        while (item := coming.popleft().result()) is not None:
            coming.append(pool.submit(next, source, None))
            yield item
    finally:
        pool.shutdown(cancel_futures=True)


def batched_by_time(items: Iterable[T], seconds: float = 0.5, most: int = 200) -> Iterator[list[T]]:
    """Group items into batches of up to `seconds` or `most` items, to share one transaction."""
    batch: list[T] = []
    due = time.monotonic() + seconds
    for item in items:
        batch.append(item)
        if len(batch) == most or time.monotonic() > due:
            yield batch
            batch, due = [], time.monotonic() + seconds
    if batch:
        yield batch


def in_threads(
    jobs: Iterable[Callable[[], T]], threads: int = 0, depth: int = 3
) -> Generator[T, None, None]:
    """Run jobs on several threads, and yield their results in order.

    At most `depth` jobs for each thread are started ahead. It is only faster if they release the
    GIL.
    """
    threads = threads or default_threads()
    pool = ThreadPoolExecutor(threads)
    try:
        coming: deque[Future[T]] = deque()
        for job in jobs:
            coming.append(pool.submit(job))
            if len(coming) > depth * threads:
                yield coming.popleft().result()
        yield from (each.result() for each in coming)
    finally:
        pool.shutdown(cancel_futures=True)
