"""Converting an older study's manifest to the current format. This happens in memory, and a run then stores it."""

import re
from typing import Any

# Format 1 knew a built-in algorithm by a hash of its source files. These are the hashes of revision 1.
REVISION_1 = {
    "glm": "9e7e94672dcf5ed46db79358fff5c7ed",
    "naive_bayes": "dd4714d811743ef809a3f9e59ab5b5c2",
    "baseline": "c5140166c7306a575014638b5a26ea00",
    "lasso": "dcdbaeeeeae8d5342d49186c5b6f473a",
    "svm": "a478efefdcb7314ec4d1154dfb56ec3a",
    "random_forest": "601052c9c072fa2bbfaf8de0eacda420",
    "knn": "e44f20a2d73d6e8afb76cfcfd3fda59d",
    "mlp": "6d454f7e0d3288f753088d7886bce9c1",
    "decision_tree": "1885ddac24cb9e47483389db7dbb8291",
    "xgboost": "f679985856b74f8d3150a52406685fcd",
    "gru": "716605772fcaf4976f0a5b3a2fcd729c",
    "lstm": "63196ed4320fc5bd13f486c554529647",
    "gradient_boosting": "7756188844b72b8b918bb350b3e237f5",
    "deep_mlp": "ac5713a0a50413fac04a73ff9f692ee3",
}
# Format 1 kept only the text of a note. These begin the notes that are not cautions.
NOTE_KINDS_1 = {
    "split": r"Duplicate rows|Each of the|The test rows are",
    "reading": r"The task is|Left out the (columns|last row)|Read the sheet|The query made|Rows of (dashes|subtotals)"
    r"|Rows left out because all|.* levels that differ",
}


def migrate(manifest: dict[str, Any], version: int) -> dict[str, Any]:
    """Return the stored JSON of a manifest of format `version`, converted to the current format."""
    # Format 3 only added fields, and their defaults hold for an older study.
    return _from_format_1(manifest) if version == 1 else manifest


def _from_format_1(manifest: dict[str, Any]) -> dict[str, Any]:
    for name, facts in manifest["algorithms"].items():
        # Any other hash under a built-in name is of code from before revision 1.
        facts["revision"] = int(facts["fingerprint"] == REVISION_1[name]) if name in REVISION_1 else None
    for card in manifest["settings"]["datasets"]:
        facts = manifest["datasets"][card["name"]]
        # Its split was random unless the card said otherwise, with identical rows together if a note says so.
        card["split"] = "copies" if any("Copies stay on one side" in text for text in facts["notes"]) else "random"
        card["reading_revision"] = 1
        facts["split"] = "time" if "time_column" in card else "group" if "group_column" in card else card["split"]
        facts["notes"] = [{"kind": _note_kind(text), "text": text} for text in facts["notes"]]
    return manifest | {"pipeline_revision": 1}


def _note_kind(text: str) -> str:
    kinds = (kind for kind, start in NOTE_KINDS_1.items() if re.match(start, text) and "pass --" not in text)
    return next(kinds, "caution")
