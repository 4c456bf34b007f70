"""Errors that carry the option or the row that they speak of, so that a caller can reword it.

The command spells an option as a flag, and a file names a row by its line. Neither has to search
the text of a message, which may quote anything that a user typed.
"""

from __future__ import annotations

from collections.abc import Callable
from types import EllipsisType
from typing import NamedTuple, Self


class Keyword(NamedTuple):
    """An option as a message mentions it. Its value is ``...`` if any will do."""

    name: str
    value: str | bool | EllipsisType

    def __str__(self) -> str:
        if isinstance(self.value, str):
            return f'{self.name}="{self.value}"'
        return f"{self.name}={'...' if self.value is ... else self.value}"


class Message(str):
    """Text that remembers the options in it. Join it to other text with +, not in an f-string."""

    parts: tuple[str | Keyword, ...]

    def __new__(cls, *parts: str | Keyword) -> Self:
        """Join the parts, with the options spelt as in Python."""
        message = super().__new__(cls, "".join(map(str, parts)))
        message.parts = parts
        return message

    def __add__(self, later: str) -> Message:
        return Message(self, later)

    def __radd__(self, earlier: str) -> Message:
        return Message(earlier, self)


def mention(name: str, value: str | bool | EllipsisType = ...) -> Message:
    """Mention an option in a message.

    Examples
    --------
    >>> "the mark is ambiguous; give " + mention("decimal", ",")
    'the mark is ambiguous; give decimal=","'
    """
    return Message(Keyword(name, value))


def get_message(error: BaseException) -> str:
    """Return the text of an error or a warning, with any options that it carries."""
    return error.args[0] if error.args and isinstance(error.args[0], Message) else str(error)


def respell(text: str | Keyword, spell: Callable[[Keyword], str]) -> str:
    """Return a message with its options spelt in another way."""
    if isinstance(text, Message):
        return "".join(respell(part, spell) for part in text.parts)
    return spell(text) if isinstance(text, Keyword) else text


class RowError(ValueError):
    """A fault in one row, which counts from 0 among the rows that were given.

    With a ``holder`` it reads "X has a gap at row 3, column 'a'; drop it", and without one
    "log(a) is undefined at row 3; drop it". ``ending`` is all that follows the place.
    """

    def __init__(
        self,
        fault: str,
        row: int,
        ending: str,
        holder: str | None = None,
        column: str | None = None,
    ) -> None:
        super().__init__(fault, row, ending, holder, column)  # so that it can be pickled
        self.fault, self.row, self.ending = fault, int(row), ending
        self.holder, self.column = holder, column

    def __str__(self) -> str:
        subject = f"{self.holder} has " if self.holder else ""
        column = f", column {self.column}" if self.column else ""
        return f"{subject}{self.fault} at row {self.row}{column}{self.ending}"

    def relocate(self, place: str) -> ValueError:
        """Return the same error for a row that stands at a place such as "t.csv: line 5"."""
        column = f" in column {self.column}" if self.column else ""
        return ValueError(
            f"{place}{' has' if self.holder else ':'} {self.fault}{column}{self.ending}"
        )
