BIN := .venv/bin
UV := .venv/uv/bin/uv
PYTEST := $(BIN)/pytest --numprocesses 2 --dist loadgroup

.PHONY: run install test simulations lint benchmark constraints

run: install
	$(BIN)/bench run --tier all

install: $(BIN)/python
	@$(UV) pip install --quiet --python $(BIN)/python --constraint constraints.txt --editable '.[dev]'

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
constraints: $(UV)
	$(UV) pip compile --quiet --universal --upgrade --extra dev --no-header --no-annotate \
		--no-emit-package h5py --output-file constraints.txt pyproject.toml

# The AWS CLI needs older libraries than tierbench is pinned to, so it gets an environment of its own.
$(BIN)/aws: | $(BIN)/python
	UV_TOOL_DIR=.venv/tools UV_TOOL_BIN_DIR=$(BIN) \
		$(UV) tool install --quiet --python $(BIN)/python awscli==1.46.3

# Any Python can install uv, which then finds or downloads the one that .python-version names.
$(UV):
	python3 -m venv .venv/uv
	.venv/uv/bin/pip install --quiet uv

$(BIN)/python: | $(UV)
	$(UV) venv --quiet --allow-existing .venv
