"""A lock for each key, such as a session's id or a checkout."""

from collections.abc import Hashable
from weakref import WeakValueDictionary

import trio


class KeyedLock:
    """`async with locks[key]` lets in one task at a time, or `at_once`.

    A lock that nobody uses is forgotten.
    """

    def __init__(self, at_once: int = 1) -> None:
        self._at_once = at_once
        self._locks: WeakValueDictionary[Hashable, trio.Semaphore] = WeakValueDictionary()

    def __getitem__(self, key: Hashable) -> trio.Semaphore:
        return self._locks.setdefault(key, trio.Semaphore(self._at_once))
