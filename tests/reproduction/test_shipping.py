import json
from dataclasses import replace
from pathlib import Path

from click.testing import CliRunner

from thesis_ae.cli import ship
from thesis_ae.reproduction.experiments import get_experiments
from thesis_ae.reproduction.methods import Setup
from thesis_ae.reproduction.runner import Request
from thesis_ae.reproduction.shipped import SHIPPED_RECORDS
from thesis_ae.reproduction.shipping import list_current_jobs, list_records_with_images
from thesis_ae.runs.record import BaselineRecord, RunRecord
from thesis_ae.runs.store import RecordStore


def test_shipped_records_are_current_and_round_trip():
    paths = {path.stem: path for path in SHIPPED_RECORDS.directory.glob("*.json")}
    del paths["samples"]
    assert not paths.keys() - list_current_jobs().keys()
    documents = {name: json.loads(path.read_bytes()) for name, path in paths.items()}
    for document in documents.values():
        record_type = RunRecord if "stages" in document else BaselineRecord
        assert record_type.from_dict(document).to_dict() == document
    with_images = {name for name, document in documents.items() if "images" in document}
    assert with_images == list_records_with_images() & paths.keys()


def test_ship_copies_only_current_records_with_clean_commits(make_record, monkeypatch):
    request = Request(get_experiments(["figure_4_13"]), Setup("full", protocol="faithful"), (), 5)
    _, shown, plain, dirty, unknown, existing = request.list_jobs()
    source, target = RecordStore(Path("cache/records")), RecordStore(Path("package"))
    record = make_record(1, images="images")
    for job in (shown, plain, existing, replace(shown, scale="quick")):
        source.save(job, record)
    source.save(dirty, replace(record, commit="0123456789ab-dirty"))
    source.save(unknown, replace(record, commit=None))
    target.save(existing, make_record(2))
    monkeypatch.setattr(ship, "SHIPPED_RECORDS", target)

    result = CliRunner().invoke(ship.ship, ["cache"])
    assert result.exit_code == 2
    assert dirty.name in result.stderr
    assert unknown.name in result.stderr
    assert len(list(target.directory.iterdir())) == 3
    expected = [record, replace(record, images=None), make_record(2)]
    assert [target.load(job) for job in (shown, plain, existing)] == expected


def test_shipped_cells_have_each_seed_once(recorded):
    for result in recorded.values():
        for cell in (cell for shipped in result.shipped for cell in shipped.grid.cells):
            assert [record.seed for record in cell.runs] == list(range(len(cell.runs)))
