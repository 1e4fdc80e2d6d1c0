# Each target does its own set-up, in .venv and .tools.
PYTHON ?= python3
BIN := .venv/bin
# The tests start hundreds of processes, each of which would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test lint

install: .venv/installed

demo: .venv/installed
	$(BIN)/yolotune demo

test: .venv/installed-dev
	scripts/install-tools
	$(BIN)/pytest

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --upgrade pip

.venv/installed: pyproject.toml | $(BIN)/python
	scripts/install-package $(BIN)/python --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	scripts/install-package $(BIN)/python --editable '.[dev]'
	touch .venv/installed $@
