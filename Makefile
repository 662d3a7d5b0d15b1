PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

.PHONY: demo data test test-slow lint bench fuzz lock

demo: $(VENV)/.ready
	$(BIN)/manyclass demo

# Fetches and prepares the public data sets, or those that SETS names.
data: $(VENV)/.ready
	$(BIN)/python -m public_data $(SETS)

test: $(VENV)/.torch
	$(PYTEST) -m "not slow"

# Tests on real data run where MANYCLASS_DATA names its folder; see docs/benchmarks.md.
test-slow: $(VENV)/.torch
	$(PYTEST) -m slow -rs

lint: $(VENV)/.ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: $(VENV)/.ready
	$(BIN)/pip install --quiet --constraint requirements-dev.lock --editable ".[bench]"
	$(BIN)/python -m benchmarks $(RACES)

# Ten minutes for each of our own parsers, and for `load`.
fuzz: $(VENV)/.ready
	$(BIN)/pip install --quiet --constraint requirements-dev.lock --editable ".[fuzz]"
	for target in $(or $(TARGETS),csv haste json libsvm fasttext arff numpy load); do \
		$(BIN)/python -m tests.fuzz.run $$target || exit; \
	done

# Needs uv.
lock:
	uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 --no-header --no-annotate \
		--quiet --output-file requirements-dev.lock

$(VENV)/.ready: pyproject.toml requirements-dev.lock
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --requirement requirements-dev.lock
	$(BIN)/pip install --quiet --no-deps --editable .
	touch $@

# Apart from the lock file, which would bring in CUDA's libraries even beside a build for the CPU.
$(VENV)/.torch: $(VENV)/.ready
	$(BIN)/pip install --quiet --constraint requirements-dev.lock torch==2.13.0 sentence-transformers==6.3.0
	touch $@
