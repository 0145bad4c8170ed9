"""The names of months in other languages than English."""

import re
from functools import cache

import pyarrow as pa

LANGUAGES = "de de_AT nl da sv nb fi fr it es pt ro pl cs sk hu tr ru uk bg el id"
ENGLISH = "jan feb mar apr may jun jul aug sep oct nov dec"
# Excel's German March, and the words that stand between a date's parts or after its year.
OTHER_WORDS = {"mrz": "mar", **dict.fromkeys(["de", "del", "г", "года", "r", "р"], "")}  # noqa: RUF001


def in_english(days: pa.Array) -> pa.Array:
    """Return lower-case dates with their months' names in English, and without a weekday that leads them."""
    names = _english_names()

    def translate(day: str) -> str:
        day = re.sub(r"^[^\d,]+, ", "", day)
        return re.sub(r"[^\W\d_]+", lambda word: names.get(word[0], word[0]), day)

    return pa.array(map(translate, days.to_pylist()), days.type)


@cache
def _english_names() -> dict[str, str]:
    from babel.dates import get_month_names

    meanings: dict[str, set[str]] = {}
    for language in LANGUAGES.split():
        for width in ("wide", "abbreviated"):
            for context in ("format", "stand-alone"):
                for month, name in get_month_names(width, context, language).items():
                    meanings.setdefault(name.lower().rstrip("."), set()).add(ENGLISH.split()[month - 1])
    # A name that means different months in two languages is not read.
    return {name: months.pop() for name, months in meanings.items() if len(months) == 1} | OTHER_WORDS
