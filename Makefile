PYTHON ?= python3
BIN := .venv/bin
export KEDRO_DISABLE_TELEMETRY := true
export UV_SYSTEM_CERTS := true

.PHONY: run lint check test setup bench lock

run: setup
	$(BIN)/kedro run

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# The linters, and the tests that need no Spark and no server.
check: lint
	$(BIN)/pytest -m "not slow"

test: lint .venv/seaweedfs/complete
	$(BIN)/pytest

setup: .venv/installed
	@$(BIN)/python -m ensemble_pipeline.prepare

.venv/installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check $$(grep '^uv==' requirements.txt)
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode -r requirements.txt
	$(BIN)/uv pip install --quiet --python $(BIN)/python --no-deps --editable .
	touch $@

# The object store of the cluster test.
.venv/seaweedfs/complete: | .venv/installed
	$(BIN)/python -m ensemble_pipeline.execution.forge $(@D) seaweedfs

# For example: make bench ARGS="tables --tables adult,bank"
bench: setup .venv-peers/installed
	$(BIN)/python -m benchmarks $(ARGS)

.venv-peers/installed: benchmarks/peers/requirements.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python -m pip install --quiet $$(grep '^torch==' $<)
	$(BIN)/uv pip install --quiet --python .venv-peers/bin/python --compile-bytecode -r $<
	touch $@

lock:
	$(BIN)/uv pip compile --quiet pyproject.toml small-xgboost.in --overrides small-xgboost.in \
		--extra dev --universal --python-version 3.11 \
		--no-header --no-annotate --output-file requirements.txt
