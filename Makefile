PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
UV := $(BIN)/uv
PARALLEL := --numprocesses auto --maxprocesses 4 --dist worksteal
PYTEST := $(BIN)/pytest $(PARALLEL)
OLDEST := $(VENV)-oldest
EXTRAS := cluster data embeddings gpu images onnx sentence-transformers serve vision

.PHONY: demo data test test-slow test-kernels test-extras test-install test-oldest wheel lint reference bench fuzz fuzz-server lock

demo: $(VENV)/.ready
	$(BIN)/manyclass demo

# Fetches and prepares the public data sets, or those that SETS names.
data: $(VENV)/.ready
	$(BIN)/python -m public_data $(SETS)

test: $(VENV)/.torch
	$(PYTEST) -m "not slow"

# Tests on real data run where MANYCLASS_DATA names its folder; see docs/public-data.md.
test-slow: $(VENV)/.torch
	$(PYTEST) -m "slow and not kernels" -rs

# The solvers, compiled for other instruction sets. Run it when a kernel changes.
test-kernels: $(VENV)/.ready
	$(PYTEST) -m kernels -rs

# What users get: the wheel, bare and with each extra that needs no PyTorch, at the newest versions that resolve.
test-extras: wheel
	for extra in "" predictor $(filter-out gpu sentence-transformers vision,$(EXTRAS)); do \
		UV=$(abspath $(UV)) tools/try_install.sh $(CURDIR)/dist/*.whl $$extra || exit; \
	done

# The last commit, by its git URL.
test-install: $(UV)
	UV=$(abspath $(UV)) tools/try_install.sh git+file://$(CURDIR)

# The quick suites on the wheel, with every lower bound in pyproject.toml as an exact version.
test-oldest: wheel
	$(UV) venv --quiet --allow-existing --python $(BIN)/python $(OLDEST)
	$(UV) pip compile --quiet --python $(OLDEST) pyproject.toml $(EXTRAS:%=--extra %) \
		--resolution lowest-direct --no-deps > $(OLDEST)/floors.txt
	$(UV) pip install --quiet --python $(OLDEST) --reinstall-package manyclass \
		--requirements $(OLDEST)/floors.txt "$$(echo dist/*.whl)[dev]"
	$(OLDEST)/bin/pytest $(PARALLEL) -m "not slow" $(or $(TESTS),tests --pyargs manyclass)

# The wheel is built from the source distribution, so it shows that both are whole.
wheel: $(UV)
	$(UV) build --quiet --clear

lint: $(VENV)/.ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# Renews docs/python.md from the signatures and docstrings.
reference: $(VENV)/.ready
	$(BIN)/python -m tools.reference

bench: $(VENV)/.ready
	$(BIN)/pip install --quiet --constraint requirements-dev.lock --editable ".[bench]"
	$(BIN)/python -m benchmarks $(RACES)

# Ten minutes for each of our own parsers, and for `load`.
fuzz: $(VENV)/.ready
	$(BIN)/pip install --quiet --constraint requirements-dev.lock --editable ".[fuzz]"
	for target in $(or $(TARGETS),csv fast_path json libsvm fasttext arff conll numpy load); do \
		$(BIN)/python -m tests.fuzz.run $$target || exit; \
	done

fuzz-server: $(VENV)/.ready
	$(BIN)/pip install --quiet --constraint requirements-dev.lock --editable ".[fuzz]"
	$(BIN)/python -m tests.fuzz.server

lock: $(UV)
	$(UV) pip compile pyproject.toml --extra dev --universal --python-version 3.11 --no-header --no-annotate \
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

$(UV):
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet uv
