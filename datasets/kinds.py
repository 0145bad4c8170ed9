"""Decides a column's kind from its cells, and how they are written."""

import re
from collections import Counter
from dataclasses import replace

import pyarrow.compute as pc

from tierbench.datasets.cards import Kind
from tierbench.datasets.cells import Cells, label_key
from tierbench.datasets.recognise import Hints, as_date, as_number
from tierbench.datasets.schema import Column

FEWEST_TEXTS = 20
PROSE_WORDS = 3.5
WORD = r"^\D{2,}$"


def infer(name: str, cells: Cells, hints: Hints, kind: Kind | None) -> Column:
    return replace(_infer(name, cells, hints, kind), markers=hints.markers)


def _infer(name: str, cells: Cells, hints: Hints, kind: Kind | None) -> Column:
    if kind in (None, "date") and (column := as_date(name, cells, hints, forced=kind is not None)):
        return column
    if kind in (None, "number") and (column := as_number(name, cells, hints, forced=kind is not None)):
        return column
    if kind == "text" or (kind is None and _is_prose(cells)):
        return Column(name, "text")
    return Column(name, "category")


def _is_prose(cells: Cells) -> bool:
    """Many values of several words each, which seldom repeat or are long."""
    if len(cells.values) < FEWEST_TEXTS:
        return False
    # In Chinese, Japanese and Thai, which have no spaces, a word is about two characters.
    words = (
        1 + pc.mean(pc.count_substring_regex(cells.values[:2000], r"\s+|[\x{e00}-\x{e7f}\x{3040}-\x{9fff}]{2}")).as_py()
    )
    seldom_repeat = 2 * len(cells.values) > cells.counts.sum()
    return bool(words >= (PROSE_WORDS if seldom_repeat else 2 * PROSE_WORDS))


def spellings(cells: Cells) -> dict[str, str]:
    """The usual form of each word that is written in several ways. In codes, such as 'a' or 'x7Q', case may matter."""
    is_word = cells.matching(WORD)
    forms = Counter(dict(zip(cells.values.filter(is_word).to_pylist(), cells.counts[is_word], strict=True)))
    by_folded: dict[str, list[str]] = {}
    for form, _ in forms.most_common():
        by_folded.setdefault(label_key(form), []).append(form)
    usual = {folded: each[0] for folded, each in by_folded.items() if len(each) > 1}
    return usual | {folded: folded.title() for folded in by_folded if re.fullmatch("true|false", folded)}
