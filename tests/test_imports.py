import ast
import inspect
import subprocess
import sys
from pathlib import Path

import thesis_ae

# A package may import only those after it.
ORDER = [
    *("cli", "reproduction", "runs", "plots", "estimators", "tabular", "io", "datasets", "blocks"),
    *("training", "optim", "graphs", "backend", "config", "model", "data", "system", "errors"),
]


def python(code):
    return subprocess.run(
        [sys.executable, "-c", code], check=True, capture_output=True, text=True
    ).stdout


def test_imports_point_one_way():
    root = Path(thesis_ae.__file__).parent
    for path in root.rglob("*.py"):
        part = path.relative_to(root).parts[0].removesuffix(".py")
        if not part.startswith("__"):
            names = [
                f"{getattr(node, 'module', '')}.{alias.name}".lstrip(".").split(".")
                for node in ast.walk(ast.parse(path.read_text()))
                if isinstance(node, ast.Import | ast.ImportFrom)
                for alias in node.names
            ]
            used = {name[1] for name in names if name[0] == "thesis_ae"}
            assert not used & set(ORDER[: ORDER.index(part)]), path


def test_signatures_can_be_read_though_their_types_are_imported_late():
    assert list(inspect.signature(thesis_ae.load).parameters) == ["path"]
    for method in filter(inspect.isfunction, vars(thesis_ae.Autoencoder).values()):
        assert "self" in inspect.signature(method).parameters


def test_help_imports_nothing_heavy():
    printed = python(
        "import sys; from thesis_ae.cli import main\n"
        "main(['--help'], standalone_mode=False); print(sorted(sys.modules))"
    )
    assert "reproduce" in printed
    assert not any(f"'{name}'" in printed for name in ("numpy", "jax", "pytensor", "matplotlib"))


def test_training_changes_no_global_setting_and_loading_needs_only_numpy():
    python(
        "import jax, numpy, pytensor\n"
        "def state():\n"
        "    watched = 'jax_enable_x64', 'jax_compilation_cache_dir'\n"
        "    return [jax.config.values[name] for name in watched], pytensor.config.floatX, \\\n"
        "        pytensor.config.mode, numpy.random.get_state()[1].tolist(), numpy.geterr()\n"
        "before = state()\n"
        "from thesis_ae.cli import main\n"
        "line = 'run --dataset square-room --scale smoke --layers 2 --pretrain dae --out run'\n"
        "main(line.split(), standalone_mode=False)\n"
        "assert state() == before"
    )
    printed = python(
        "import sys, thesis_ae; model = thesis_ae.load('run/model.safetensors')\n"
        "print(model.transform([[0] * 64]).shape, sorted(sys.modules))"
    )
    assert printed.startswith("(1, 2)")
    assert not any(f"'{name}'" in printed for name in ("jax", "pytensor", "scipy"))
