from types import SimpleNamespace

import pytest

from thesis_ae.backend import device


@pytest.mark.parametrize(
    ("vendor", "flags", "expected"),
    [
        ("AuthenticAMD", "avx2 avx512f avx512_bf16", "bfloat16"),
        ("AuthenticAMD", "avx2", "float32"),
        ("GenuineIntel", "avx2 avx512f avx512_bf16", "float32"),
        ("GenuineIntel", "avx2 avx512f avx512_bf16 amx_bf16", "bfloat16"),
        ("", "", "float32"),
    ],
)
def test_auto_precision_follows_cpu_flags(monkeypatch, vendor, flags, expected):
    monkeypatch.setattr(device, "_read_cpu_info", {"vendor_id": vendor, "flags": flags}.get)
    assert device.choose_device("cpu").precision == expected
    for precision in ("float32", "bfloat16"):
        assert device.choose_device("cpu", precision).precision == precision


@pytest.mark.parametrize(
    ("capability", "expected"),
    [("7.5", "float32"), ("8.0", "bfloat16"), ("12.0", "bfloat16"), ("gfx90a", "float32")],
)
def test_auto_precision_follows_gpu_capability(monkeypatch, capability, expected):
    gpu = SimpleNamespace(compute_capability=capability)
    monkeypatch.setattr(device, "find_gpu", lambda required: gpu)
    assert device.choose_device().precision == expected
