PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

.SECONDARY:
.PHONY: bench chaos demo test lint pins

demo: $(VENV)/.run $(VENV)/kernels
	$(BIN)/theta demo

test: lint $(VENV)/kernels
	$(BIN)/pytest -n 4 --dist loadgroup

lint: $(VENV)/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

chaos: $(VENV)/.test $(VENV)/kernels
	$(BIN)/python -m tests.recovery.chaos $(ARGS) > $(VENV)/chaos-workers.log

bench: .venv-bench/.ready $(VENV)/kernels
	.venv-bench/bin/python -m bench $(ARGS)

# Rewrites the pinned versions from pyproject.toml.
pins: $(BIN)/uv
	$(BIN)/uv pip compile -q --universal --no-header --no-annotate --python-version 3.11 pyproject.toml --extra msk --group test -o requirements/test.txt
	$(BIN)/uv pip compile -q --universal --no-header --no-annotate --python-version 3.11 pyproject.toml --extra msk -c requirements/test.txt -o requirements/run.txt
	$(BIN)/uv pip compile -q --universal --no-header --no-annotate --python-version 3.11 pyproject.toml --group bench -c requirements/run.txt -o requirements/bench.txt

$(BIN)/uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q uv==0.14.0

$(VENV)/.%: requirements/%.txt pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install -q --compile-bytecode -p $(VENV) -r $< -e .
	touch $@

# Numba's cache does not notice that a kernel's helper in another file has changed.
$(VENV)/kernels: $(shell grep -rl --include='*.py' worker.kernels worker) | $(VENV)/.run
	@echo "Compiling kernels; this takes under a minute, once."
	@find worker -name '*.nb[ci]' -delete
	$(BIN)/python -m worker.cli.warm >/dev/null
	@touch $@

# An environment of its own, since Quix Streams pins another confluent-kafka than the tests use.
.venv-bench/.ready: requirements/bench.txt pyproject.toml | $(BIN)/uv
	$(BIN)/uv venv -q --allow-existing -p $(BIN)/python .venv-bench
	$(BIN)/uv pip install -q --compile-bytecode -p .venv-bench -r $< -e .
	touch $@
