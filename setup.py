from pathlib import Path
from runpy import run_path

from setuptools import find_packages, setup

setup(
    name="thesis-ae",
    version=run_path(str(Path(__file__).parent / "thesis_ae" / "__init__.py"))["__version__"],
    description="Deep autoencoders for dimensionality reduction, on PyTensor",
    long_description=Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="MIT",
    python_requires=">=3.14",
    packages=find_packages(include=["thesis_ae*"]),
    package_data={
        "thesis_ae": [
            "py.typed",
            "plots/*.js",
            "datasets/*.json",
            "reproduction/*.json",
            "reproduction/*.md",
            "reproduction/records/*",
        ]
    },
    install_requires=[
        "charset-normalizer>=3.5",
        "click>=8.5",
        "jax>=0.12,<0.13",  # backend/compat.py uses undocumented behaviour
        "joblib>=1.6",
        "markdown-it-py>=4.4",
        "matplotlib>=3.11",
        "narwhals>=2.31",
        "numpy>=2.5",
        "pillow>=13.1",
        "platformdirs>=4.16",
        "plotly>=7.3",
        "pooch>=1.9",
        "pyarrow>=27.0",
        "pytensor>=3.4,<4",
        "python-calamine>=0.12",
        "rich>=15.0",
        "safetensors>=0.8",
        "scikit-learn>=1.10",
        "scipy>=1.18",
        "threadpoolctl>=3.8",
        "xlsxwriter>=3.3",
    ],
    extras_require={
        "gpu": ["jax[cuda13]"],
        "cluster": ["distributed>=2027.1"],
        "onnx": ["onnx>=1.24"],
        "dev": [
            *("distributed>=2027.1", "hypothesis>=6.179", "mypy>=2.5", "onnx>=1.24"),
            *("openpyxl>=3.1", "pandas>=3.1", "pytest>=9.2", "pytest-xdist>=3.9", "ruff>=0.17"),
            *("playwright>=1.66", "polars>=2.2"),
            # It has no build for Python 3.15 yet, which is why .python-version says 3.14.
            'onnxruntime>=1.32; python_version < "3.15"',
        ],
        "bench": ["torch>=2.16"],
    },
    entry_points={"console_scripts": ["thesis-ae = thesis_ae.cli:main"]},
)
