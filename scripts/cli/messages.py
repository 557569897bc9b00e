"""Print the library's notes, warnings and errors as lines that name flags, not arguments."""

import ast
import logging
import re
import shlex
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress


def quoted(value: object) -> str:
    """As one word of a command. Windows's cmd and PowerShell share only the double quote."""
    text = str(value)
    if sys.platform != "win32":
        return shlex.quote(text)
    return text if re.fullmatch(r"[\w.:\\/-]+", text) else f'"{text}"'


def with_flags(text: str) -> str:
    """`bins` becomes --bins, and `on_change='redo'` becomes --on-change redo."""
    return re.sub(r"`([a-z_]+)(?:=(.+?))?`", _as_flag, text)


def _as_flag(match: re.Match[str]) -> str:
    name, value = match[1], True
    flag = "--" + name.replace("_", "-")
    with suppress(SyntaxError, ValueError):
        value = ast.literal_eval(match[2] or "True")
    if value is True:
        return flag
    values = value if isinstance(value, list) else [value]
    return "dmfp train " * (name == "resume") + " ".join([flag, *map(quoted, values)])


class _Printer(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(with_flags(record.getMessage()))


@contextmanager
def printed() -> Iterator[None]:
    log, printer = logging.getLogger("dmfp"), _Printer()
    earlier = log.level, log.propagate
    log.addHandler(printer)
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: print(
                f"warning: {with_flags(str(message))}", file=sys.stderr
            )
            yield
    finally:
        log.removeHandler(printer)
        log.setLevel(earlier[0])
        log.propagate = earlier[1]
