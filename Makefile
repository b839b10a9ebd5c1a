PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test lint wheel-check report ship-records bench gpu-check

install: .venv/installed

.venv/installed: setup.py pyproject.toml .python-version
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

demo: install
	$(BIN)/thesis-ae run --dataset arm-2d --scale quick --out runs/demo

test: install
	$(BIN)/pytest -q -n 2 --dist worksteal

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

wheel-check:
	PYTHON=$(PYTHON) .ci/wheel-check

report: install
	$(BIN)/thesis-ae report --out docs

ship-records: install
	$(BIN)/python -m thesis_ae.cli.ship $(CACHE)

bench: install
	$(BIN)/pip install --quiet --editable ".[bench]"
	$(BIN)/python -m benchmarks $(ROWS)

gpu-check: install
	@command -v nvidia-smi >/dev/null || { echo "No NVIDIA driver: nvidia-smi is missing."; exit 2; }
	$(BIN)/pip install --quiet --editable ".[gpu,bench]"
	$(BIN)/python -m benchmarks devices mnist-gpu batching
	$(BIN)/pytest -q -m gpu
