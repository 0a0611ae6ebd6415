PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
INSTALLED := .venv/installed
MODULE_TESTS := tests/unit/*/test_module.py tests/unit/test_payload.py tests/integration/manual

export PATH := $(BIN):$(PATH)
export ANSIBLE_COLLECTIONS_PATH := $(CURDIR)/playbooks/collections

.PHONY: test with-lab without-lab lint lint-python lint-ansible
.PHONY: test-unit test-integration test-releases test-hardware demo bench stress

# Two lanes, so that only one lab is busy at a time (see the limits in docs/lab.md).
test: $(INSTALLED)
	$(MAKE) --jobs 2 --output-sync=line --no-print-directory with-lab without-lab

with-lab: MARKS := lab
without-lab: MARKS := not lab
without-lab: lint
with-lab without-lab: $(INSTALLED)
	$(BIN)/pytest -m '$(MARKS)' tests/integration tests/unit
	$(MAKE) test-releases MARKS='$(MARKS)'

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

test-releases: $(INSTALLED)
	$(BIN)/pytest -m '$(MARKS)' --ansible oldest $(MODULE_TESTS)
	$(BIN)/pytest -m '$(MARKS)' --ansible newest $(MODULE_TESTS)

test-hardware: $(INSTALLED)
	$(BIN)/pytest tests/hardware

demo: $(INSTALLED)
	@PYTHONPATH=playbooks/collections $(BIN)/python -m tests.demo

bench: $(INSTALLED)
	PYTHONPATH=playbooks/collections $(BIN)/python -m tests.benchmarks $(BENCH)

stress: $(INSTALLED)
	GPUFLEET_STRESS=1 $(BIN)/pytest --timeout 3600 tests/unit tests/integration/engines tests/integration/kubernetes/test_clients.py
