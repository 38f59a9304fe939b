"""Wording, and text from backends made harmless."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

# Signs that a backslash disarms, and mentions and addresses, which only a code span does.
_MARKUP = re.compile(r"[@#][\w/-]+|(?:\w+://|www\.)[^\s`]+|[\\`*\[<&~$]|(?<!\w)_|_(?!\w)")


def harmless(text: str) -> str:
    """The text with each control character, but for the line break, spelled as an escape."""
    if text.isprintable():
        return text
    return "".join(
        it if it.isprintable() or it == "\n" else it.encode("unicode_escape").decode()
        for it in text
    )


def one_line(text: str, limit: int = 200) -> str:
    """Harmless and short. The middle is cut, as messages often end with their point."""
    line = harmless(" ".join(text.split()))
    if len(line) <= limit:
        return line
    return f"{line[: limit // 3]} ... {line[-(limit - limit // 3 - 5) :]}"


def markdown_code(text: str) -> str:
    """A code span, inside which neither Markdown nor HTML, links or mentions take effect."""
    line = one_line(text, 1000)
    ticks = _longer_fence(line, 1)
    return f"{ticks} {line} {ticks}" if "`" in line or not line else f"`{line}`"


def markdown_words(text: str) -> str:
    """Prose, which keeps its code spans. Nothing else in it is markup, a link or a mention."""
    parts = re.split(r"(?<!`)(`[^`]+`)(?!`)", one_line(text, 1000))
    parts[::2] = [_MARKUP.sub(_defused, it) for it in parts[::2]]
    return "".join(parts)


def _defused(markup: re.Match[str]) -> str:
    return f"\\{markup[0]}" if len(markup[0]) == 1 else f" `{markup[0]}` "


def markdown_cell(text: str) -> str:
    """A code span in a table, where even that does not protect a bar."""
    return markdown_code(text.replace("|", "\N{BROKEN BAR}"))


def markdown_block(text: str, language: str = "") -> str:
    fence = _longer_fence(text, 3)
    return f"{fence}{language}\n{harmless(text.strip())}\n{fence}"


def _longer_fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def percent(score: float | None) -> str:
    """Rounded down, so that 100% means every case."""
    return "n/a" if score is None else f"{math.floor(10 * score + 1e-9) / 10:.1f}%"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listing(names: Sequence[str], limit: int = 6, joiner: str = ", ") -> str:
    if len(names) <= limit:
        return joiner.join(names)
    return f"{joiner.join(names[: limit - 1])} and {len(names) - limit + 1} more"


def ranges(chosen: Sequence[int], known: Sequence[int]) -> str:
    """Such as "1, 6 to 11, 14 and later". Numbers that are not known do not break a range."""
    order = sorted({*known, *chosen})
    runs: list[list[int]] = []
    for number in sorted(chosen):
        if runs and order.index(number) == order.index(runs[-1][-1]) + 1:
            runs[-1].append(number)
        else:
            runs.append([number])

    def spell(run: list[int]) -> str:
        if len(run) == 1:
            return str(run[0])
        return f"{run[0]} and later" if run[-1] == order[-1] else f"{run[0]} to {run[-1]}"

    return ", ".join(map(spell, runs))
