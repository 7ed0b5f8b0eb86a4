"""The progress bar."""

from __future__ import annotations

import math
import sys
import time
from typing import Any

FORMAT = "{desc} {percentage:3.0f}%|{bar}| {remaining} left{postfix}"
QUIET_SECONDS = 1.0
REFRESH_SECONDS = 0.2


def _watched() -> bool:
    return "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())


class Progress:
    """With `show=None` it appears in a terminal or notebook, once a run passes a second."""

    def __init__(self, show: bool | None) -> None:
        self.keep = bool(show)
        self.due = math.inf
        if show:
            self.due = 0
        elif show is None and _watched():
            self.due = time.monotonic() + QUIET_SECONDS
        self.bar: Any = None
        self.label = ""

    def update(
        self,
        label: str,
        fraction: float,
        acceptance: float | None = None,
        tolerance: float = math.inf,
    ) -> None:
        now = time.monotonic()
        finishing = self.keep and self.bar is not None and fraction >= 1
        if now < self.due and not finishing:
            return
        self.due = now + REFRESH_SECONDS
        figures = "" if acceptance is None else f"accepted {100 * acceptance:.3g}%"
        if 0 <= tolerance < math.inf:
            figures += f", tolerance {tolerance:.3g}"
        fraction = min(float(fraction), 1)
        if label != self.label:
            from tqdm.auto import tqdm

            self.close()
            style = {"bar_format": FORMAT, "leave": self.keep, "smoothing": 0}
            self.label = label
            self.bar = tqdm(desc=label, total=1, initial=fraction, postfix=figures, **style)
        self.bar.n = fraction
        self.bar.set_postfix_str(figures)

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()
