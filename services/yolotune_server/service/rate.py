"""Keeps one user's runaway script from taking a replica from everyone else."""

import math
import time

from limits import RateLimitItemPerMinute
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter

from yolotune_server.service.refusals import TooManyRequestsError


class RequestRate:
    """Counted in this replica's memory, since a shared count would cost a write to the store for each request."""

    def __init__(self, per_minute: int) -> None:
        self._limit = RateLimitItemPerMinute(per_minute)
        self._limiter = FixedWindowRateLimiter(MemoryStorage())

    def count(self, user: str) -> None:
        if not self._limiter.hit(self._limit, user):
            seconds = max(1, math.ceil(self._limiter.get_window_stats(self._limit, user).reset_time - time.time()))
            raise TooManyRequestsError(
                f"{user} has passed the limit of {self._limit.amount:,} requests a minute. Try again in {seconds} s.",
                seconds,
            )
