"""Training sees none of the caller's settings of PyTorch, and leaves them as they were."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch

# The seed, the threads and the dtype belong to the whole process, so trainings take turns.
_turn = threading.RLock()


@contextmanager
def isolated(seed: int) -> Iterator[None]:
    """On one thread a seed's result does not depend on the cores."""
    with _turn, ExitStack() as restore:
        restore.enter_context(torch.inference_mode(False))
        restore.enter_context(torch.enable_grad())
        restore.enter_context(torch.autocast("cpu", enabled=False))
        restore.enter_context(torch.autograd.set_detect_anomaly(False))
        if torch.empty(0).device.type != "cpu":  # only then, since it slows every operation
            restore.enter_context(torch.device("cpu"))
        restore.enter_context(torch.random.fork_rng(devices=[]))
        restore.callback(torch.set_num_threads, torch.get_num_threads())
        restore.callback(torch.set_default_dtype, torch.get_default_dtype())
        torch.default_generator.manual_seed(seed)
        torch.set_num_threads(1)
        torch.set_default_dtype(torch.float32)
        yield
