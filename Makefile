PYTHON ?= python3
VENV ?= .venv
CONFIG ?= configs/ff.py
BIN = $(VENV)/bin

.PHONY: train test lint pins

train: $(VENV)/installed
	$(BIN)/python -m ff_jax.main --config=$(CONFIG) $(ARGS)

test: $(VENV)/installed-dev
	$(BIN)/python -m pytest $(ARGS)

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Needs uv. One set of versions serves Python 3.11 to 3.13 on every platform.
COMPILE = uv pip compile -q --universal --python-version 3.11 --fork-strategy fewest --no-header --no-annotate
pins:
	$(COMPILE) pyproject.toml -o requirements.txt
	$(COMPILE) --group dev -c requirements.txt -o requirements-dev.txt

$(VENV)/installed: requirements.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install -q -r requirements.txt
	touch $@

$(VENV)/installed-dev: $(VENV)/installed requirements-dev.txt
	$(BIN)/python -m pip install -q -r requirements-dev.txt
	touch $@
