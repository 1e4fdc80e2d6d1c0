# Each target does its own set-up, in .venv and .tools.
PYTHON ?= python3
BIN := .venv/bin
# The tests start hundreds of processes, each of which would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test test-long lint image

install: .venv/installed

demo: .venv/installed
	$(BIN)/yolotune demo

test: .venv/installed-dev
	scripts/install-tools
	$(BIN)/pytest --numprocesses 2 --dist loadfile --durations 15

# Building the image needs the network. The pods bind fixed ports, so they get a network of their own with no way out.
test-long: .venv/installed-dev
	scripts/install-tools
	$(BIN)/pytest -m long tests/deploy/test_image.py
	PATH="$(CURDIR)/.tools/bin:$$PATH" bwrap --dev-bind / / --unshare-net $(BIN)/pytest -m long --ignore tests/deploy/test_image.py

# make image IMAGE=registry/name:tag [CUDA=cu126|cpu]
image:
	$(if $(IMAGE),,$(error Name the image, as in: make image IMAGE=registry.example.org/lab/yolotune:0.1.0))
	docker buildx build --platform linux/amd64 $(if $(CUDA),--build-arg CUDA=$(CUDA)) --tag $(IMAGE) --push .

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
