"""The lock of models that no two threads may run at once."""

import os
import threading

turn = threading.RLock()


def _renew() -> None:
    """The thread that held it did not survive a fork."""
    global turn
    turn = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew)
