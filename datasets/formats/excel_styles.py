"""Finding the columns that an .xlsx sheet shows as percentages, which the workbook's reader does not tell."""

import re
import zipfile
from collections import Counter
from contextlib import suppress
from pathlib import Path

from lxml import etree

BUILT_IN_PERCENT_FORMATS = {"9", "10"}
# A sign that is quoted or escaped is only shown, and does not multiply the value.
LITERAL = re.compile(r'"[^"]*"|[\\_*].')
SAMPLE_ROWS = 1000


def percent_columns(path: Path, sheet: str) -> set[str]:
    """Return the letters of the columns in whose first rows most numbers have a percent format."""
    votes: Counter[str] = Counter()
    with suppress(zipfile.BadZipFile, KeyError, etree.XMLSyntaxError), zipfile.ZipFile(path) as archive:
        if styles := _percent_styles(_parse(archive, "xl/styles.xml")):
            with archive.open(_sheet_member(archive, sheet)) as xml:
                rows = etree.iterparse(xml, tag="{*}row", resolve_entities=False)
                for _, (_, row) in zip(range(SAMPLE_ROWS), rows, strict=False):
                    for cell in row:
                        if cell.get("t", "n") == "n" and len(cell):
                            votes[cell.get("r", "").rstrip("0123456789")] += 1 if cell.get("s") in styles else -1
                    row.clear()
    return {letters for letters in +votes if letters}


def _parse(archive: zipfile.ZipFile, member: str) -> etree._Element:
    return etree.fromstring(archive.read(member), etree.XMLParser(resolve_entities=False))


def _percent_styles(styles: etree._Element) -> set[str]:
    custom = styles.iterfind("{*}numFmts/{*}numFmt")
    formats = {each.get("numFmtId") for each in custom if "%" in LITERAL.sub("", each.get("formatCode", ""))}
    formats |= BUILT_IN_PERCENT_FORMATS
    return {str(at) for at, each in enumerate(styles.iterfind("{*}cellXfs/{*}xf")) if each.get("numFmtId") in formats}


def _sheet_member(archive: zipfile.ZipFile, sheet: str) -> str:
    sheets = {each.get("name"): each for each in _parse(archive, "xl/workbook.xml").iterfind("{*}sheets/{*}sheet")}
    attributes = {etree.QName(key).localname: value for key, value in sheets[sheet].items()}
    targets = {each.get("Id"): each.get("Target", "") for each in _parse(archive, "xl/_rels/workbook.xml.rels")}
    return f"xl/{targets[attributes['id']].removeprefix('/xl/')}"
