"""The exceptions that users see as messages."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

# The way to a value in a config: ("checks", 0, "rate").
Key: TypeAlias = tuple[str | int, ...]


class InputError(Exception):
    """Bad input, shown as `file:line: cause. fix` with exit code 2.

    Code that knows only which config `key` is at fault leaves `path` and `line` to the planner.
    """

    def __init__(
        self,
        cause: str,
        *,
        fix: str | None = None,
        path: Path | None = None,
        line: int | None = None,
        key: Key = (),
    ) -> None:
        super().__init__(cause)
        self.cause = cause
        self.fix = fix
        self.path = path
        self.line = line
        self.key = key

    def __str__(self) -> str:
        place = "".join(f"{part}:" for part in (self.path, self.line) if part is not None)
        sentences = ". ".join(text.rstrip(".") for text in (self.cause, self.fix) if text)
        return f"{place} {sentences}{'' if sentences.endswith('?') else '.'}".lstrip()


class StoppedError(Exception):
    """A run could not go on, as with a full disk. Its finished work is kept; the exit code is 1."""


@contextmanager
def at_key(*key: str | int) -> Iterator[None]:
    """Blame this config key for an error from inside that blames none."""
    try:
        yield
    except InputError as error:
        error.key = error.key or key
        raise


def suggest(word: str, choices: Iterable[str]) -> str:
    """The fix for a word that is not among the choices."""
    by_folded = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(word.lower(), by_folded, n=1)
    if close:
        return f"Did you mean '{by_folded[close[0]]}'?"
    return f"Use one of: {', '.join(by_folded.values())}"
