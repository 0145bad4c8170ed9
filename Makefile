PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest --numprocesses 2 --dist loadgroup

.PHONY: run install test simulations lint benchmark constraints

run: install
	$(BIN)/bench run --tier all

install: $(BIN)/uv
	@$(BIN)/uv pip install --quiet --python $(BIN)/python --constraint constraints.txt --editable '.[dev]'

# Where Python may not write bytecode, each process of the tests would otherwise compile its modules again.
test: install $(BIN)/aws
	@$(BIN)/python -m compileall -qq build .venv/tools
	$(PYTEST) -m 'not simulation' $(ARGS)

simulations: install
	$(PYTEST) -m simulation $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: install
	$(BIN)/python tests/performance/compare.py $(ARGS)

# TensorFlow's wheels each ask for their own h5py, but uv reads only one of them.
constraints: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --extra dev --no-header --no-annotate \
		--no-emit-package h5py --output-file constraints.txt pyproject.toml

# The AWS CLI needs older libraries than tierbench is pinned to, so it gets an environment of its own.
$(BIN)/aws: | $(BIN)/uv
	UV_TOOL_DIR=.venv/tools UV_TOOL_BIN_DIR=$(BIN) \
		$(BIN)/uv tool install --quiet --python $(BIN)/python awscli==1.46.3

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv
