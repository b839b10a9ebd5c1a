import gzip
import hashlib
import struct
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import entr

from thesis_ae.datasets import SCALES, get_pinned_checksum, load_dataset, mnist
from thesis_ae.errors import UserError

IMAGES = np.array([[[0, 255], [7, 9]]] * 3, np.uint8)
LABELS = np.array([1, 2, 3], np.uint8)


def encode_idx(array):
    return struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.tobytes()


@pytest.fixture
def mirror_directory(tmp_path, monkeypatch):
    """A tiny MNIST in good/ on a loopback server. The first mirror has nothing."""
    directory = tmp_path / "site" / "good"
    directory.mkdir(parents=True)
    files = {}
    for name in mnist.FILES:
        array = IMAGES if "images" in name else LABELS
        (directory / name).write_bytes(gzip.compress(encode_idx(array)))
        files[name] = array.shape, "md5:" + hashlib.md5((directory / name).read_bytes()).hexdigest()
    server = HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=directory.parent)
    )
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    address = f"http://127.0.0.1:{server.server_port}"
    monkeypatch.setattr(mnist, "FILES", files)
    monkeypatch.setattr(mnist, "MIRRORS", (f"{address}/gone/", f"{address}/good/"))
    yield directory
    server.shutdown()
    server.server_close()


def test_files_are_downloaded_once(mirror_directory):
    assert mnist.load().factors.ravel().tolist() == [1, 2, 3, 1, 2, 3]
    for path in mirror_directory.iterdir():
        path.unlink()
    np.testing.assert_array_equal(mnist.load().images[:3], IMAGES)


def test_download_with_wrong_hash_is_deleted(mirror_directory, tmp_path):
    (mirror_directory / "train-images-idx3-ubyte.gz").write_bytes(
        gzip.compress(encode_idx(IMAGES[:, ::-1]))
    )
    with pytest.raises(UserError, match="checksum"):
        mnist.load()
    assert not list((tmp_path / "data" / "mnist").iterdir())


def test_download_error_names_files_and_directory(tmp_path):
    with pytest.raises(UserError) as raised:
        mnist.load()
    assert all(
        text in str(raised.value) for text in (*mnist.FILES, str(tmp_path / "data" / "mnist"))
    )


@pytest.mark.parametrize("directory", ["mnist", "MNIST", "."])
def test_unpacked_files_with_dotted_names_are_found(directory, mirror_directory, tmp_path):
    (tmp_path / "data" / directory).mkdir(parents=True)
    for path in list(mirror_directory.iterdir()):
        name = path.stem.replace("-idx", ".idx")
        (tmp_path / "data" / directory / name).write_bytes(gzip.decompress(path.read_bytes()))
        path.unlink()
    assert len(mnist.load()) == 6


@given(st.booleans(), st.integers(1, 27), st.binary(max_size=30))
def test_truncated_or_foreign_file_raises(tmp_path, is_compressed, byte_count, foreign):
    path = tmp_path / ("images.gz" if is_compressed else "images")
    complete = gzip.compress(encode_idx(IMAGES)) if is_compressed else encode_idx(IMAGES)
    for content in (complete[:-byte_count], foreign):
        path.write_bytes(content)
        with pytest.raises(UserError, match="Replace it"):
            mnist.read_idx(path, IMAGES.shape)


def test_the_real_files_give_the_known_split_and_entropy(real_data):
    data = load_dataset("mnist")
    assert [len(data.train), len(data.validation), len(data.test)] == [50_000, 10_000, 10_000]
    x = data.test.images / 255
    assert (entr(x) + entr(1 - x)).sum() / len(x) == pytest.approx(45.53, abs=0.005)
    for scale in SCALES:
        assert load_dataset("mnist", scale).checksum == get_pinned_checksum("mnist", scale)
