PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
INSTALLED := .venv/installed

export PATH := $(BIN):$(PATH)
export ANSIBLE_COLLECTIONS_PATH := $(CURDIR)/playbooks/collections

.PHONY: test lint lint-python lint-ansible test-unit test-integration test-hardware demo bench stress

test: lint test-unit test-integration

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
	$(BIN)/pytest tests/unit

test-integration: $(INSTALLED)
	$(BIN)/pytest tests/integration

test-hardware: $(INSTALLED)
	$(BIN)/pytest tests/hardware

demo: $(INSTALLED)
	@PYTHONPATH=playbooks/collections $(BIN)/python -m tests.demo

bench: $(INSTALLED)
	PYTHONPATH=playbooks/collections $(BIN)/python -m tests.benchmarks
