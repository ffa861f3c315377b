PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-release test-model lint

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[dev,pyan]"
	touch $@

# Exit status 1 means that failing tests were found, which is the point of the demo.
demo: .venv/installed
	$(BIN)/faultlens localize fixtures/bookshop --python $(BIN)/python --top 3; test $$? -eq 1

test: .venv/installed
	$(BIN)/python -m pytest -q -n auto --dist worksteal -m "not slow"

# The slow tests, and those of the whole product; docs/contributing.md lists them.
test-release: .venv/installed
	$(BIN)/python -m pytest -q -n auto --dist worksteal -m slow
	$(BIN)/python -m pytest -q -n auto --dist worksteal tests/release

# Starts and stops llama-server with a small real model. The first run needs micromamba, and downloads about 1 GB.
test-model: .venv/installed
	$(BIN)/python -m pytest -q tests/real_model

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
