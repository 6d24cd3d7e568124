"""How long calls show where they are."""

import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from upright._convert import count

Listener = Callable[[dict[str, float]], object]
"""Is called about twenty times a second, with the share that is done of each activity under way."""

Progress = bool | Listener | None
"""Whether to show a line on standard error, or a listener. By default the line shows in terminals and notebooks."""


class Running(NamedTuple):
    threads: int | None
    show: Listener | None


class _Line:
    """One line that rewrites itself, which both terminals and notebooks can show."""

    PAUSE = 0.25

    def __init__(self) -> None:
        self.width = 0
        self.shown = time.monotonic()

    def __call__(self, shares: dict[str, float]) -> None:
        if time.monotonic() > self.shown + self.PAUSE:
            text = ", ".join(f"{activity} {100 * share:.0f} %" for activity, share in shares.items())
            self.write(text[: shutil.get_terminal_size().columns - 1])

    def write(self, text: str) -> None:
        if text or self.width:
            print(f"\r{text:{self.width}}\r", end="", file=sys.stderr, flush=True)
        self.width, self.shown = len(text), time.monotonic()


@contextmanager
def running(threads: int | None, progress: Progress) -> Iterator[Running]:
    if progress is None:
        progress = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    line = _Line()
    try:
        show = progress if callable(progress) else line if progress else None
        yield Running(None if threads is None else count("threads", threads), show)
    finally:
        line.write("")
