"""Locks that a forked child gets afresh, since the thread that held one does not exist there."""

from __future__ import annotations

import os
import threading
import weakref

__all__ = ["give_lock"]

_owners: weakref.WeakKeyDictionary[object, str] = weakref.WeakKeyDictionary()


def give_lock(owner: object, attribute: str) -> None:
    """Set an attribute to a new re-entrant lock, now and in each forked child."""
    setattr(owner, attribute, threading.RLock())
    _owners[owner] = attribute


def _renew() -> None:
    for owner, attribute in list(_owners.items()):
        give_lock(owner, attribute)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew)
