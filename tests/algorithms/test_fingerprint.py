"""A fingerprint changes with whatever an algorithm computes, and with nothing else."""

import importlib
import sys

import pytest

import tierbench
from tierbench.algorithms.fingerprint import fingerprint

SOURCE = """
import functools
SCALE = 2
y = "a notebook's own variable"

@functools.cache
def cached():
    return 3

class Mine:
    levels = {"a", "b", "c"}

    @functools.cached_property
    def lazy(self):
        return 4

    @staticmethod
    def static():
        return 5

    def fit(self, train, shift=6):
        from late_helper import FACTOR
        return [SCALE * FACTOR * cached() for _ in train.y]
"""


@pytest.fixture
def fingerprint_of(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def compute(source, helper="FACTOR = 7"):
        (tmp_path / "late_helper.py").write_text(helper)
        importlib.invalidate_caches()
        names = {"__name__": "__main__"}
        exec(source, names)
        try:
            return fingerprint(names["Mine"]())
        finally:
            del sys.modules["late_helper"]

    return compute


@pytest.mark.parametrize("part", ["= 2", "return 3", "return 4", "return 5", "=6", '"c"}'])
def test_a_change_anywhere_it_reaches_counts(fingerprint_of, part):
    changed = part.replace("c", "d") if "c" in part else f"{part}0"
    assert fingerprint_of(SOURCE.replace(part, changed)) != fingerprint_of(SOURCE)


def test_a_module_imported_inside_a_method_counts(fingerprint_of):
    assert fingerprint_of(SOURCE, "FACTOR = 8") != fingerprint_of(SOURCE)


def test_comments_and_unrelated_variables_do_not_count(fingerprint_of):
    assert fingerprint_of("# New\n" + SOURCE.replace("a notebook's", "my")) == fingerprint_of(SOURCE)


def test_the_names_that_plugins_use_count_as_they_do_in_stored_studies():
    bases = [tierbench.Stepwise, tierbench.Scalable, tierbench.Algorithm]
    used = [tierbench, *bases, tierbench.Skip, tierbench.warming_up, tierbench.Range((1, 2))]
    assert fingerprint(used) == "9abd511aef4ee5d43771a3dd4b774f7d"
