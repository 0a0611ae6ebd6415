PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
INSTALLED := .venv/installed
# Each worker has a lab of its own.
WORKERS ?= 2
PARALLEL := --numprocesses $(WORKERS) --dist loadfile
MODULE_TESTS := tests/unit/*/test_module.py tests/unit/test_payload.py tests/integration/manual

export PATH := $(BIN):$(PATH)
export ANSIBLE_COLLECTIONS_PATH := $(CURDIR)/playbooks/collections

.PHONY: test lint lint-python lint-ansible test-unit test-integration test-releases test-hardware demo bench stress

test: lint test-unit test-integration test-releases

$(INSTALLED): requirements.txt requirements-dev.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --quiet -r requirements-dev.txt
	touch $@

lint: lint-python lint-ansible

lint-python: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	MYPYPATH=playbooks/collections $(BIN)/mypy -p ansible_collections.gpufleet.core.plugins

lint-ansible: $(INSTALLED)
	$(BIN)/ansible-lint --offline

test-unit: $(INSTALLED)
	$(BIN)/pytest $(PARALLEL) tests/unit

test-integration: $(INSTALLED)
	$(BIN)/pytest $(PARALLEL) tests/integration

test-releases: $(INSTALLED)
	$(BIN)/pytest $(PARALLEL) --ansible oldest $(MODULE_TESTS)
	$(BIN)/pytest $(PARALLEL) --ansible newest $(MODULE_TESTS)

test-hardware: $(INSTALLED)
	$(BIN)/pytest tests/hardware

demo: $(INSTALLED)
	@PYTHONPATH=playbooks/collections $(BIN)/python -m tests.demo

bench: $(INSTALLED)
	PYTHONPATH=playbooks/collections $(BIN)/python -m tests.benchmarks $(BENCH)

stress: $(INSTALLED)
	GPUFLEET_STRESS=1 $(BIN)/pytest --timeout 3600 tests/unit tests/integration/engines tests/integration/kubernetes/test_clients.py
