"""When work stops early: on an interruption, or for lack of memory."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch


@contextmanager
def patient_interrupts() -> Iterator[list[int]]:
    """A first Ctrl-C only adds to the list, so that work can stop cleanly. A second one raises."""
    received: list[int] = []
    earlier = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(earlier):
        yield received
        return

    def note(number: int, _frame: Any) -> None:
        received.append(number)
        signal.signal(signal.SIGINT, earlier)

    signal.signal(signal.SIGINT, note)
    try:
        yield received
    finally:
        signal.signal(signal.SIGINT, earlier)
    if received:
        raise KeyboardInterrupt


@contextmanager
def memory_advice(setting: str) -> Iterator[None]:
    """Running out of memory inside the block names the setting to lower."""
    try:
        yield
    except RuntimeError as error:
        # Only CUDA has an error class for it.
        if not any(words in str(error) for words in ("out of memory", "can't allocate memory")):
            raise
        advice = f"There is not enough memory. Lower {setting}, or use a smaller model."
        raise torch.OutOfMemoryError(advice) from error
