"""A progress bar, and stopping on request."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from tqdm import tqdm


def progress_bar(shown: bool | None, total: int, unit: str, **options: Any) -> Any:
    """By default it is shown in a terminal or a notebook, and not in a log."""
    if shown is None:
        shown = sys.stderr.isatty() or "ipykernel" in sys.modules
    return tqdm(total=total, unit=f" {unit}", disable=not shown, **options)


@contextmanager
def on_stop_signals(handler: Callable[[int, Any], Any]) -> Iterator[None]:
    """Handle Ctrl-C and SIGTERM alike. Only the main thread gets signals."""
    is_main = threading.current_thread() is threading.main_thread()
    kinds = (signal.SIGINT, signal.SIGTERM) if is_main else ()
    earlier = {kind: signal.signal(kind, handler) for kind in kinds}
    try:
        yield
    finally:
        for kind, previous in earlier.items():
            signal.signal(kind, previous)
