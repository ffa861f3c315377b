PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-release test-model test-spawn test-windows lint vscode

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

# The main and the slow tests with no fork, as on Windows and macOS.
test-spawn: .venv/installed
	FAULTLENS_LAUNCHER=spawn $(BIN)/python -m pytest -q -n auto --dist worksteal

# With Windows's own Python under Wine. All of it takes most of an hour; SAMPLE=1 takes a few minutes.
WINDOWS_SAMPLE := tests/test_systems.py tests/execution/test_interruption.py tests/execution/test_spawning.py
test-windows: .venv/installed
	PATH="$(CURDIR)/$(BIN):$$PATH" tools/wine/set_up.sh .venv/wine
	.venv/wine/python -m pytest -q -rs -p no:cacheprovider $(if $(SAMPLE),$(WINDOWS_SAMPLE),-m "not slow")
	for cases in benchmarks/*_cases.toml; do \
	  .venv/wine/python benchmarks/cases.py $$cases --every $(if $(SAMPLE),20,1) \
	    --tests-in .venv/wine/project/Scripts/python.exe || exit; \
	done

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Builds editors/vscode/faultlens.vsix. It needs Node.js 20 or newer.
vscode:
	cd editors/vscode && npm install --silent --no-audit --no-fund && npm run --silent package
