"""The units that numbers are written in."""

import re

from tierbench.datasets.columns.cells import name_words

PERCENT, HOURS = "%", "hours"
# Each unit's usual name, and its other spellings without a plural s. A single letter could mean several.
SPELLINGS = {
    "seconds": "second sec",
    "minutes": "minute min minuten minuto",
    HOURS: "hour hr h stunde stunden heure hora",
    "days": "day tage tagen jour día",
    "weeks": "week wk woche wochen semaine semana",
    "months": "month mo mth monat monate monaten moi mese",
    "years": "year yr jahr jahre jahren année año",
    "grams": "gram g",
    "kilograms": "kilogram kilo kg",
    "ounces": "ounce oz",
    "pounds": "pound lb",
    "millimetres": "millimetre millimeter mm",
    "centimetres": "centimetre centimeter cm",
    "metres": "metre meter",
    "kilometres": "kilometre kilometer km",
    "inches": "inche inch",
    "feet": "feet foot ft",
    "miles": "mile mi",
    "litres": "litre liter l",
    "gallons": "gallon gal",
    "$": "$ us$ usd dollar",
    "€": "€ eur euro",
    "£": "£ gbp",
    PERCENT: "% percent pct",
}
USUAL_NAMES = {spelling: name for name, spellings in SPELLINGS.items() for spelling in spellings.split()}


def usual_unit(written: str) -> str:
    """Return one name for all the spellings of a unit, given in lower case and without a plural s."""
    return USUAL_NAMES.get(re.sub(r"s?\.$", "", written), written)


def units_in_name(column: str) -> set[str]:
    """Return the units that a column's name mentions, as `weight_kg` and `Price (€)` do."""
    words = {word.removesuffix("s") for word in name_words(column) if len(word) > 1} | set(re.findall("[%$€£]", column))
    # In a name, min is more often a minimum.
    return {USUAL_NAMES[word] for word in words - {"min"} if word in USUAL_NAMES}
