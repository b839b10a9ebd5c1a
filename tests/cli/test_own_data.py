import io
import json
import os
import re
from pathlib import Path

import numpy as np
import onnx
import openpyxl
import pandas as pd
import pytest
from click.testing import CliRunner
from PIL import Image
from plotly.offline import get_plotlyjs

from thesis_ae import load
from thesis_ae.cli import main
from thesis_ae.tabular import defaults
from thesis_ae.training.progress import ProgressBar
from thesis_ae.training.trainer import Trainer

NAMES = ["<script>", "=1+1", "$x_$", "d"]
FIT = "fit t.csv --code-size 1 --epochs 25 --out m"
ROOT = Path(__file__).parents[2]


@pytest.fixture
def table(helix):
    frame = pd.DataFrame(helix * [1, 100, 1, 1], columns=NAMES)
    frame.insert(0, "id", [f"{i:03}" for i in range(7, 307)])
    frame["note"] = "@SUM(A1)"
    frame.to_csv("t.csv", index=False)
    return frame


def test_table_round_trip(cli, table):
    result = cli(f"{FIT} --json --report r.html")
    summary = json.loads(result.stdout)
    assert (summary["rows"], summary["columns"], summary["code_size"]) == (300, NAMES, 1)
    assert summary["validation"]["error"] < 0.1 * summary["validation"]["pca_error"]
    assert "Set aside (identifier): 'id'" in result.stderr

    codes = cli("encode m t.csv").stdout
    assert codes.startswith("id,note,code_1\n007,'@SUM(A1),")
    table.iloc[:, ::-1].to_csv("reversed.csv", index=False, sep=";", decimal=",")
    cli("encode m reversed.csv --out codes.parquet")
    assert pd.read_parquet("codes.parquet").code_1.tolist() == pytest.approx(
        pd.read_csv(io.StringIO(codes)).code_1.tolist()
    )
    cli("decode m codes.parquet --out back.xlsx")
    back = pd.read_excel("back.xlsx", engine="openpyxl", dtype={"id": str})
    assert back.id.tolist() == table.id.tolist()
    assert ((back[NAMES] - table[NAMES]).abs().mean() < 0.2 * table[NAMES].std()).all()
    cells = [cell for row in openpyxl.load_workbook("back.xlsx").active["A1:F2"] for cell in row]
    assert {cell.data_type for cell in cells} == {"s", "n"}

    cli("decode m codes.parquet --out back.csv")
    assert "'=1+1" in Path("back.csv").read_text()
    errors = pd.read_csv(io.StringIO(cli("score m back.csv").stdout)).reconstruction_error
    assert errors.tolist() == pytest.approx(load("m").reconstruction_error(back), abs=1e-6)

    page = Path("r.html").read_text()
    assert "&lt;script&gt;" in page
    assert page.replace(get_plotlyjs(), "").count(NAMES[0]) == 2  # plotly.js, and our own script


@pytest.mark.parametrize("offset", [0, 1.7e9])
def test_onnx_runtime_gives_the_same_codes_and_rows(offset, cli, helix):
    onnxruntime = pytest.importorskip("onnxruntime", reason="no build for Python 3.15 yet")
    X = np.column_stack([helix * [1, 100, 1, 1] + offset, np.full(300, 3.0)])
    np.save("t.npy", X)
    cli("fit t.npy --code-size 1 --epochs 25 --out m")
    assert cli("export m --out m.onnx").exit_code == 0
    for name in ("m.onnx", "m.decoder.onnx"):
        onnx.checker.check_model(name, full_check=True)
    X[0, 1] = np.nan
    model, rows = load("m"), X.astype(np.float64 if offset else np.float32)
    codes, reconstruction = onnxruntime.InferenceSession("m.onnx").run(None, {"rows": rows})
    (decoded,) = onnxruntime.InferenceSession("m.decoder.onnx").run(None, {"codes": codes})
    np.testing.assert_allclose(codes, model.transform(X), atol=1e-3)
    np.testing.assert_allclose(
        [reconstruction, decoded], [model.inverse_transform(codes)] * 2, 0, 1e-2
    )


@pytest.mark.parametrize(("levels", "n_channels"), [(256, 3), (2, 3), (256, 2)])
def test_images_round_trip_at_any_brightness(levels, n_channels, cli):
    images = np.random.default_rng(0).integers(levels, size=(3, 4, 5, n_channels), dtype=np.uint8)
    images[..., -1] |= 1  # a fully transparent pixel has no color
    save_images("in", images, "png")
    for line in (
        "fit in --code-size 2 --out m --report r.html",
        "encode m in --out c.csv",
        "decode m c.csv --out new",
    ):
        assert cli(line).exit_code == 0
    np.testing.assert_array_equal([Image.open(p) for p in sorted(Path("new").iterdir())], images)
    codes = load("m").transform(images.reshape(3, -1))
    np.testing.assert_allclose(pd.read_csv("c.csv").iloc[:, 1:], codes, atol=1e-4)


def save_images(directory, images, suffix="tif"):
    Path(directory).mkdir()
    for index, image in enumerate(images):
        Image.fromarray(image).save(f"{directory}/{index}.{suffix}")


@pytest.mark.parametrize(
    ("training_data", "file_types"),
    [("unit.npy", "u1 u2 f4"), ("u1.npy", "u1 u2"), ("u2.npy", "u1"), ("u1", "u2"), ("u2", "u1")],
)
def test_image_files_are_rescaled_to_the_models_bit_depth(training_data, file_types, cli):
    images = np.random.default_rng(0).integers(2, size=(3, 4, 5))
    np.save("unit.npy", images)
    for dtype, white_level in {"u1": 255, "u2": 65535, "f4": 1}.items():
        np.save(f"{dtype}.npy", (images * white_level).astype(dtype))
        save_images(dtype, (images * white_level).astype(dtype))
    cli(f"fit {training_data} --code-size 2 --out m")
    cli(f"encode m {training_data} --out expected.npy")
    for dtype in file_types.split():
        assert cli(f"encode m {dtype} --out actual.npy").exit_code == 0
        np.testing.assert_allclose(np.load("actual.npy"), np.load("expected.npy"), atol=1e-4)


def test_transparent_images_are_composited_over_white_for_an_opaque_model(cli):
    alpha = np.random.default_rng(0).integers(256, size=(3, 4, 5), dtype=np.uint8)
    save_images("opaque", 255 - alpha, "png")
    save_images("ink", np.stack([0 * alpha, alpha], axis=-1), "png")
    cli("fit opaque --code-size 2 --out m")
    assert cli("encode m ink").stdout == cli("encode m opaque").stdout != ""


def test_report_says_that_it_embeds_rows_and_can_omit_them(cli):
    Path("t.csv").write_text("name,a,b\nAlice,4321,2\nBob,1,5\nCarol,7,7\n")
    for option, has_rows in (("", True), ("--no-report-rows", False)):
        result = cli(f"fit t.csv --code-size 2 --out m --report r.html {option}")
        page = Path("r.html").read_text()
        assert ("embeds" in result.stderr, "Alice" in page, "4321" in page) == (has_rows,) * 3


def test_standard_input_and_reading_options(cli, table):
    cli("fit t.csv --code-size 4 --out m")
    expected = cli("score m t.csv").stdout.splitlines()
    table.loc[1, NAMES] = np.nan
    text = table.to_csv(index=False, sep=":", na_rep="***") + "end of file\n"
    arguments = "score m - --separator : --na-values x,***"
    result = CliRunner().invoke(main, arguments, input=text.encode("utf-16"))
    expected[2] = "008,'@SUM(A1),nan"
    assert result.stdout.splitlines() == expected
    assert "Skipped 1 line" in result.stderr
    assert "over 299 rows" in result.stderr


@pytest.mark.parametrize("name", ["t.parquet", "t.npy"])
def test_many_batches_give_the_models_results(name, cli, table, monkeypatch):
    for module in ("features", "parquet"):
        monkeypatch.setattr(f"thesis_ae.io.{module}._BATCH_CELLS", 1)
        monkeypatch.setattr(f"thesis_ae.io.{module}._MIN_BATCH_ROWS", 32)

    def save(frame):
        frame.to_parquet("t.parquet")
        np.save("t.npy", frame[NAMES].to_numpy())

    save(table)
    cli(f"fit {name} --code-size 4 --out m")
    for line in (f"encode m {name} --out codes.parquet", "decode m codes.parquet --out rows.npy"):
        cli(line)
    np.testing.assert_allclose(np.load("rows.npy"), table[NAMES], atol=1e-3)
    table.loc[250, "d"] = np.inf
    save(table)
    result = cli(f"score m {name} --out errors.csv")
    assert (result.exit_code, "Row 251" in result.stderr) == (2, True)
    assert not Path("errors.csv").exists()


def test_groups_stay_on_one_side_of_the_split(cli, table):
    table.assign(site=np.arange(300) // 37).head(296).to_csv("t.csv", index=False)
    summary = json.loads(cli("fit t.csv --code-size 4 --groups SITE --out m --json").stdout)
    assert summary["columns"] == NAMES
    assert summary["validation"]["rows"] in (37, 74, 111)


def test_each_command_has_its_own_help(cli):
    for command, text in {"encode": "row's code", "decode": "each code", "score": "error"}.items():
        assert text in cli(f"{command} --help").stdout


def test_several_sizes_are_compared(cli, table):
    summary = json.loads(cli("fit t.csv --code-size 1,4 --epochs 5 --out m.st --json").stdout)
    small, large = (size["validation"] for size in summary["sizes"])
    assert small["pca_error"] > small["error"] > large["error"]
    assert load("m-4.st").transform(table).shape == (300, 4)


def test_interrupted_fit_saves_a_model_and_resumes_exactly(cli, table, monkeypatch):
    def interrupt(self, error):
        raise KeyboardInterrupt

    cli(FIT)
    expected = load("m").transform(table)
    with monkeypatch.context() as patch:
        patch.setattr(ProgressBar, "on_validation", interrupt)
        assert cli(f"{FIT} --seed 1").exit_code == 130
    assert load("m").summary["interrupted"]
    cli("cache --clear")
    result = cli(f"{FIT} --time-limit 0.001")
    assert (result.exit_code, "--resume" in result.stdout) == (0, True)
    cli(f"{FIT} --resume")
    np.testing.assert_array_equal(load("m").transform(table), expected)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit t.csv --code-size 1 --out t.csv", "overwrite"),
        ("fit t.csv --code-size 1 --out new --report new", "overwrite"),
        ("fit t.csv --code-size 0 --out new", "--code-size"),
        ("fit t.csv --code-size 1", "--out"),
        ("fit t.csv --code-size 1 --out new --layers 8-2", "code size"),
        ("fit t.csv --code-size 1 --out new --layers 99999-99999-99999-1", "GB"),
        ("fit t.csv --code-size 1 --out new --ignore nope", "'nope'"),
        ("fit gone.csv --code-size 1 --out new", "No such file"),
        ("encode m t.csv --out link.csv", "overwrite"),
        ("encode m t.csv --out new.doc", ".parquet"),
        ("encode m t.csv --separator ab", "(--separator)"),
        ("encode m t.csv --encoding nope", "(--encoding)"),
        ("encode m . --out part.parquet", "is inside"),
        ("encode m few.csv", "missing: '=1+1'"),
        ("encode t.csv t.csv", "as a model"),
        ("decode m t.csv", "missing: 'code_1'"),
        ("export m --out m", "overwrite"),
        ("fit t.csv --code-size 1 --out pipe", "a device"),
    ],
)
def test_bad_input_exits_with_2_and_changes_nothing(line, message, cli, table, monkeypatch):
    cli("fit t.csv --code-size 4 --out m")
    table.drop(columns="=1+1").to_csv("few.csv", index=False)
    os.link("t.csv", "link.csv")
    os.mkfifo("pipe")
    before = {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}
    monkeypatch.setattr(Trainer, "run", lambda *_: pytest.fail("trained"))
    result = cli(line)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert before == {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}


@pytest.mark.filterwarnings("ignore::thesis_ae.FitWarning")
def test_guide_examples_run(cli, monkeypatch):
    """The README's examples of fit, encode and the estimator must be among them, verbatim."""
    guide, readme = ((ROOT / name).read_text() for name in ("docs/own-data.md", "README.md"))
    blocks = re.findall(r"```(python|sh)\n(.*?)```", guide, re.S)
    code = {kind: "".join(text for own, text in blocks if own == kind) for kind in ("python", "sh")}
    shown = re.findall(r"^(?:thesis-ae (?:fit|encode)|model\b|codes\b).*?(?=  #|$)", readme, re.M)
    assert shown
    assert all(line in guide for line in shown)
    monkeypatch.setitem(defaults._COMMON, "optimizer", "sgd")  # which compiles fastest
    for name in ("MAX_EPOCHS", "MAX_IMPUTER_EPOCHS"):
        monkeypatch.setattr(defaults, name, 4)
    exec(code["python"], {})
    for line in code["sh"].splitlines():
        program, _, arguments = line.partition("  #")[0].partition(" ")
        assert (program, cli(arguments).exit_code) == ("thesis-ae", 0)
