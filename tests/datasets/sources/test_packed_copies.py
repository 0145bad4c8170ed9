import gzip

import pytest


@pytest.fixture
def folder(tmp_path, text, zipped):
    def write(names):
        for name in names.split():
            (path := tmp_path / "source" / name).parent.mkdir(parents=True, exist_ok=True)
            packed = {".zip": zipped({"train.csv": text}), ".gz": gzip.compress(text)}
            path.write_bytes(packed.get(path.suffix, text))
        return tmp_path / "source"

    return write


@pytest.mark.parametrize(
    ("names", "file", "rows"),
    [
        ("train.csv train.csv.zip test.csv", "train.csv", 120),
        ("train.csv train.csv.zip test.csv", None, 120),
        ("train.csv train.csv.zip", "train.csv.zip", 120),
        ("train.csv.gz train.csv.zip", "train.csv", 120),
        ("train.csv/train.csv train.csv.zip", "train.csv", 120),
        ("train.csv train.zip", "train*", 120),
        ("part1.csv part1.csv.gz part2.csv.gz", "part*.csv", 240),
        ("a/train.csv b/train.csv.zip", "train.csv", 240),
    ],
)
def test_a_table_beside_its_packed_copy_is_read_once(folder, prepared, names, file, rows):
    assert prepared(folder(names), file=file).rows == rows


def test_a_study_of_the_first_release_keeps_its_doubled_table(folder, prepared):
    assert prepared(folder("train.csv train.csv.zip"), file="train.csv", reading_revision=1).rows == 240
