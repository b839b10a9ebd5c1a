from pathlib import Path

import pytest

from thesis_ae.io.loading import ColumnSelection, load_table
from thesis_ae.io.reading import open_input
from thesis_ae.io.table import ReadOptions, Table


@pytest.fixture
def read():
    """Return a function that writes `content`, unless it is None, and loads it as `fit` does."""

    def read_features(content, name="t.csv", use=(), ignore=(), categorical=(), **options):
        if content is not None:
            Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
        source = open_input(Path(name), ReadOptions(**options))
        if not isinstance(source, Table):
            return source
        features = load_table(source, ColumnSelection(use, ignore, categorical)).features
        read_features.notes = " ".join(source.notes)
        return features

    return read_features
