# Every target does its own set-up; Python 3.11 or newer is all that it needs.
PYTHON ?= python3
VENV ?= .venv
PYTEST_FLAGS ?= --numprocesses=auto --maxprocesses=4 --dist=loadfile

BIN := $(VENV)/bin
LOCK := requirements.lock
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile
# Bytecode halves the time that a command takes to start. It is written as modules are first
# imported, since compiling all that is installed would nearly double the time of the install.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow test-gpu lint install dev lock

demo: install
	$(BIN)/kinet demo --out out/demo

test: dev
	$(BIN)/python -m pytest $(PYTEST_FLAGS)

test-slow: dev
	$(BIN)/python -m pytest -m slow

# One process, because each would claim most of the GPU's memory.
test-gpu: dev
	$(INSTALL) --constraint $(LOCK) --editable '.[cuda]'
	$(BIN)/python -m pytest -m gpu -rs

lint: dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy $(wildcard kinet_jax data_gen experiments)

install: $(VENV)/.installed

dev: $(VENV)/.installed-dev

# Keeps the pins that still fit; `make lock LOCK_FLAGS=--upgrade` takes the newest releases.
lock: $(VENV)/.created
	$(INSTALL) uv
	$(BIN)/uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 --quiet \
		--no-annotate --custom-compile-command "make lock" --output-file $(LOCK) $(LOCK_FLAGS)

$(VENV)/.created:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo 'Python 3.11 or newer is needed; name one: make PYTHON=python3.12' >&2; exit 1; }
	$(PYTHON) -m venv $(VENV)
	@touch $@

$(VENV)/.installed: $(VENV)/.created pyproject.toml $(LOCK)
	$(INSTALL) --constraint $(LOCK) --editable .
	@touch $@

$(VENV)/.installed-dev: $(VENV)/.created pyproject.toml $(LOCK)
	$(INSTALL) --constraint $(LOCK) --editable '.[dev]'
	@touch $(VENV)/.installed $@
