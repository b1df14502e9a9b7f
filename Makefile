PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# The CPU build of this release spares a 5 GB download, wherever pip can find it.
TORCH ?= torch==2.13.0
# Packages are installed without bytecode, which saves a minute. So each module's must be kept at its first import.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo dev test lint reference wheel-check clean

demo: $(VENV)/.base
	$(BIN)/leery demo
	$(BIN)/leery demo --trend -o leery-demo-trend.html

dev: $(VENV)/.dev

# Many tests wait for a server or a browser, so three workers suit two cores.
test: $(VENV)/.dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder

lint: $(VENV)/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

reference: $(VENV)/.dev
	$(BIN)/python scripts/schemas.py
	$(BIN)/python scripts/reference.py

wheel-check:
	PYTHON=$(PYTHON) bash .ci/check-wheel

clean:
	rm -rf $(VENV) dist leery-demo*.html

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --no-compile "$(TORCH)" --editable ".[dev]"
	touch $@ $(VENV)/.base
