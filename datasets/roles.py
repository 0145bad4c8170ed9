"""Which columns are left out because they cannot generalise."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tierbench.datasets.cards import Kind

DISTINCT_SHARE = 0.99
ID_WORDS = {"id", "uid", "uuid", "guid", "key", "index", "idx", "no", "nr", "num", "number", "code", "ref", "row"}
ID_WORDS |= {"rownames", "unnamed", "serial"}
COUNT = re.compile(r"(?i)(no|nr|num|number)[\W_]*(of|.*s$)")  # as in number_of_views and num_views


def why_useless(name: str, kind: Kind, values: pa.Array) -> str | None:
    """The reason for leaving a column out, if there is one."""
    distinct = count_distinct(values)
    if distinct == 0:
        return "empty"
    if distinct == 1 and not values.null_count:
        return "constant"
    filled = len(values) - values.null_count
    if distinct < DISTINCT_SHARE * filled or 2 * filled < len(values):
        return None
    if kind == "category":
        return "identifier"
    if kind != "number" or ((numbers := values.drop_null().to_numpy()) % 1).any():
        return None
    steps = np.diff(numbers)
    if (steps == 1).all():
        return "row number"
    is_sorted = (steps >= 0).all() or (steps <= 0).all()
    is_named = (_words(name) & ID_WORDS and not COUNT.match(name)) or _ends_in_id(name)
    return "identifier" if is_named or is_sorted or 2 * distinct >= np.ptp(numbers) else None


def is_repeating_id(name: str, kind: Kind, values: pa.Array) -> bool:
    """Whether a column seems to name a subject that has several rows."""
    named = _words(name) & {"id", "uid", "uuid", "guid"} or _ends_in_id(name)
    return bool(named) and kind != "date" and 10 <= count_distinct(values) < len(values) - values.null_count


def count_distinct(values: pa.Array) -> int:
    return int(pc.count_distinct(values.indices if pa.types.is_dictionary(values.type) else values).as_py())


def _words(name: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}


def _ends_in_id(name: str) -> bool:
    return bool(
        re.search(
            r"(?i)(cust|customer|client|user|member|account|order|loan|patient|person|emp|employee)(id|no|num)$", name
        )
    )
