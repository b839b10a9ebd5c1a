"""The commands on large files: time beside pandas with PCA, and peak memory as the rows grow."""

import pickle
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import Row, measure_medians, run_module, run_module_isolated

PART_ROWS, N_FEATURES = 400_000, 24


def write_files(directory: Path) -> None:
    """Write 1.parquet and 1.csv with `PART_ROWS` rows, 10.* with ten times as many, and a PCA."""
    import pyarrow as pa
    import pyarrow.csv
    import pyarrow.parquet
    from sklearn.decomposition import PCA

    from benchmarks.tables import make_surface

    frame = pd.DataFrame(make_surface(10 * PART_ROWS, N_FEATURES).round(5)).add_prefix("c")
    for factor in (1, 10):
        table = pa.Table.from_pandas(frame[: factor * PART_ROWS])
        pyarrow.parquet.write_table(table, directory / f"{factor}.parquet")
        pyarrow.csv.write_csv(table, directory / f"{factor}.csv")
    (directory / "pca").write_bytes(pickle.dumps(PCA(5).fit(frame[:PART_ROWS])))


def measure_streaming() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        write_files(directory := Path(name))
        model = f"{name}/model"
        for suffix in ("csv", "parquet"):
            for command, source, output, options in (
                ("fit", "", model, ["--code-size=5"]),
                ("encode", "", "codes", []),
                ("decode", "codes", "rows", []),
                ("score", "", "errors", []),
            ):
                runs = []
                for factor in (10, 1):
                    path = f"{name}/{source}{factor}.{suffix}"
                    inputs = [path] if command == "fit" else [model, path]
                    out = output if command == "fit" else f"{name}/{output}{factor}.{suffix}"
                    runs.append(
                        run_module_isolated("thesis_ae", command, *inputs, f"--out={out}", *options)
                    )
                label = f"{command}, 4,000,000 rows of {suffix}, peak memory"
                details = {"seconds": [round(run["wall"], 1) for run in runs]}
                yield Row(
                    label, "GB", *(run["peak"] / 1e9 for run in runs), "400,000 rows", details
                )
        table = str(directory / "10.parquet")
        for command in ("encode", "score"):
            calls = {
                "ours": partial(run_module, "thesis_ae", command, model, table, "--out=o.parquet"),
                "peer": partial(run_module, "benchmarks.streaming", command, f"{name}/pca", table),
            }
            seconds = measure_medians(calls, 3).values()
            yield Row(f"{command}, 4,000,000 x 24 Parquet", "s", *seconds, "pandas and PCA")


def run_peer(command: str, pca_path: str, table_path: str) -> None:
    """Do the work of `thesis-ae encode` or `score` with pandas and scikit-learn."""
    pca, frame = pickle.loads(Path(pca_path).read_bytes()), pd.read_parquet(table_path)
    result = pca.transform(frame)
    if command == "score":
        result = np.square(pca.inverse_transform(result) - frame.to_numpy()).sum(axis=1)
    pd.DataFrame(result.astype(np.float32)).add_prefix("c").to_parquet("o.parquet")


if __name__ == "__main__":
    run_peer(*sys.argv[1:])
