import gzip

import numpy as np
import pytest
from scipy import ndimage
from scipy.io import savemat

from thesis_ae.datasets import SCALES, TELI_DATASETS, get_pinned_checksum, load_dataset, olivetti
from thesis_ae.errors import UserError

FACES = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(400, 64, 64)), (0, 3, 3))
FACES = np.uint8(np.interp(FACES, (FACES.min(), FACES.max()), (0, 255)))


def test_no_person_is_in_two_splits_and_pixels_are_standardised(tmp_path):
    (tmp_path / "data").mkdir()
    savemat(tmp_path / "data" / olivetti.NAME, {"faces": FACES.T.reshape(4096, 400)})
    data = load_dataset("olivetti")
    splits = data.train, data.validation, data.test
    assert [len(data.train) + len(data.validation), len(data.test)] == [124_200, 41_400]
    people = [set(split.factors[:, 0]) for split in splits]
    assert sum(map(len, people)) == len(set.union(*people)) == 40
    x = data.train.rows.to_float32()
    np.testing.assert_allclose(x.mean(axis=0, dtype=float), 0, atol=1e-4)
    assert x.var(axis=0, dtype=float).mean() == pytest.approx(1, rel=1e-4)


@pytest.mark.parametrize(("angle", "scale"), [(0, 1.4), (45, 1.8), (-90, 1.6)])
def test_patch_matches_scipy_affine_transform(angle, scale):
    cos, sin = np.cos(np.radians(angle)), np.sin(np.radians(angle))
    matrix = scale * np.array([[cos, -sin], [sin, cos]])
    shift = 31.5 - matrix @ [12, 12]
    expected = ndimage.affine_transform(FACES[0] * 1.0, matrix, shift, (25, 25), order=1)
    np.testing.assert_allclose(
        olivetti.extract_patches(FACES[:1], angle, scale)[0], expected, atol=1.5
    )


@pytest.mark.parametrize(
    ("dataset", "name"), [("usps", "zip.train.gz"), ("olivetti", olivetti.NAME)]
)
@pytest.mark.parametrize("content", [b"", b"\x1f\x8b\x08", gzip.compress(b"1 2 3\n", mtime=0)])
@pytest.mark.filterwarnings("ignore:loadtxt")
def test_error_names_corrupt_or_missing_file(dataset, name, content, tmp_path):
    with pytest.raises(UserError, match=f"{name} is missing"):
        load_dataset(dataset)
    (tmp_path / "data" / dataset / name).write_bytes(content)
    with pytest.raises(UserError, match="Replace it"):
        load_dataset(dataset)


@pytest.mark.parametrize("name", TELI_DATASETS)
def test_the_real_files_have_their_checksums(name, real_data):
    for scale in SCALES:
        data = load_dataset(name, scale)
        assert data.checksum == get_pinned_checksum(name, scale)
    assert (len(data.train), len(data.validation), len(data.test)) == TELI_DATASETS[name].counts
