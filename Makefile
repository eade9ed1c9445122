PYTHON ?= python3
CORES ?= all
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --constraint envs/constraints.txt
PYTEST := $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

.PHONY: run quick test test-slow test-oldest lint docs bench gpu-check

run: .venv/installed
	@$(BIN)/priorscope run --cores $(CORES)

quick: .venv/installed-dev
	PRIORSCOPE_TEST_QUICK=1 $(PYTEST) -m "not slow" tests/unit $(ARGS)

test: .venv/installed-dev
	$(PYTEST) -m "not slow" $(ARGS)

test-slow: .venv/installed-dev
	$(PYTEST) -m slow $(ARGS)

test-oldest: .venv/installed-dev .venv/oldest
	PYTHONPATH=$(CURDIR)/.venv/oldest $(PYTEST) -m "not slow or slurm" tests/workflow $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/snakefmt --check Snakefile rules
	$(BIN)/snakemake --lint

docs: .venv/installed-dev
	$(BIN)/python docs/write_references.py
	$(BIN)/mkdocs build --strict

bench: .venv/installed-bench
	$(BIN)/python benchmarks/speed.py $(ARGS)

# It installs nothing, so that it runs on a node without a network.
gpu-check:
	PYTHONPATH=workflow_scripts:tests:$$PYTHONPATH $(or $(wildcard $(BIN)/python),$(PYTHON)) benchmarks/gpu_check.py $(ARGS)

.venv/installed: pyproject.toml envs/constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(PIP) --editable .
	$(BIN)/python -m compileall -q workflow_scripts/priorscope
	touch $@

# The oldest Snakemake that pyproject.toml allows.
.venv/oldest: .venv/installed
	rm -rf $@
	$(BIN)/pip install --quiet --target $@ snakemake==9.14.5

.venv/installed-%: .venv/installed
	$(PIP) --editable '.[$*]'
	touch $@
