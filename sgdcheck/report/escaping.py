"""Users' text, made to stay text in each kind of output."""

import csv
import hashlib
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

# Control characters, line separators, direction overrides, surrogates and XML's non-characters.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)
# The colon and the at sign are there because GitHub makes emoji, links and mentions of them.
_MARKDOWN_SPECIAL = re.compile(r"[\\`*_\[\]<>|~$&#@]|:(?=\S)|(?<=www)\.")
_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "#$%&_{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|(com|lpt)\d", re.IGNORECASE)
_STEM_BYTES = 80


def printable(text: str) -> str:
    """The text on one line, with each control character spelt out as Python would."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def printable_lines(text: str) -> str:
    """Like `printable`, but line breaks stay: a traceback needs them."""
    return "\n".join(printable(line) for line in text.split("\n"))


def shorten(text: str, width: int) -> str:
    """Cut from the middle, because the points of a sweep differ at the end of their names."""
    if len(text) <= width:
        return text
    tail = (width - 1) // 2
    return f"{text[: width - 1 - tail]}…{text[len(text) - tail :]}"


def csv_cell(text: str) -> str:
    """A cell that no spreadsheet runs as a formula. Quoting is left to the `csv` module."""
    text = printable(text)
    if text.lstrip().startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(text):
        return f"'{text}"
    return text


def csv_text(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    writer = csv.writer(buffer := io.StringIO(), lineterminator="\n")
    writer.writerow(headings)
    writer.writerows(rows)
    return buffer.getvalue()


def latex_text(text: str) -> str:
    """Braces keep a leading [ or * from being read as part of the line break before it."""
    return printable(text).translate(_LATEX)


def markdown_text(text: str) -> str:
    """Text for a paragraph or a table cell of GitHub's Markdown."""
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", printable(text))


def file_stem(name: str) -> str:
    """A short file name without a suffix, valid on every system. Different names may share one."""
    words = re.sub(r"\W+", "-", unicodedata.normalize("NFKC", name)).strip("-")
    stem = words.encode()[:_STEM_BYTES].decode(errors="ignore").rstrip("-") or "unnamed"
    return f"{stem}_" if _WINDOWS_DEVICE.fullmatch(stem) else stem


def unique_stems(names: Sequence[str]) -> list[str]:
    """A stem for each name, distinct even where the file system ignores case.

    Stems that clash get a hash of the name, so that they do not depend on the order.
    """
    stems = [file_stem(name) for name in names]
    uses = Counter(stem.casefold() for stem in stems)
    taken: Counter[str] = Counter()
    unique = []
    for name, stem in zip(names, stems, strict=True):
        if uses[stem.casefold()] > 1:
            stem += "-" + hashlib.sha256(ascii(name).encode()).hexdigest()[:6]
        taken[stem.casefold()] += 1
        count = taken[stem.casefold()]
        # A plain stem never has two dashes in a row.
        unique.append(stem if count == 1 else f"{stem}--{count}")
    return unique
