VENV ?= .venv
CONFIG ?= configs/ff.py
BIN = $(VENV)/bin

# Where pyenv lacks the Python that .python-version names, take the one from outside the checkout.
PYTHON ?= $(shell python3 -c '' 2>/dev/null && echo python3 || (cd / && python3 -c 'import sys; print(sys.executable)'))
# Such as 314, or empty for a Python that is too old.
version = $(shell $(1) -c 'import sys; v = sys.version_info; v >= (3, 14) and sys.stdout.write("%d%d" % v[:2])' 2>/dev/null)
ifeq ($(call version,$(PYTHON)),)
$(error ff_jax needs Python 3.14 or later, which $(PYTHON) is not. Try: make PYTHON=python3.14)
endif
ifneq ($(call version,$(PYTHON)),$(call version,$(BIN)/python))
.PHONY: $(VENV)/pyvenv.cfg
endif

PYTEST = $(BIN)/python -m pytest --numprocesses=auto --dist=worksteal

.PHONY: train test test-all lint pins

train: $(VENV)/installed
	$(BIN)/python -m ff_jax.main --config=$(CONFIG) $(ARGS)

test: $(VENV)/installed-dev
	$(PYTEST) -m "not slow" $(ARGS)

test-all: $(VENV)/installed-dev
	$(PYTEST) $(ARGS)

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Needs uv. One set of versions serves Python 3.14 and later on every platform.
COMPILE = uv pip compile -q --upgrade --universal --python-version 3.14 --fork-strategy fewest --no-header --no-annotate
pins:
	$(COMPILE) pyproject.toml -o requirements.txt
	$(COMPILE) --group dev -c requirements.txt -o requirements-dev.txt

# Clears only a virtual environment, whatever VENV names.
$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(if $(wildcard $@),--clear) $(VENV)

$(VENV)/installed: $(VENV)/pyvenv.cfg requirements.txt
	$(BIN)/python -m pip install -q -r requirements.txt
	touch $@

$(VENV)/installed-dev: $(VENV)/installed requirements-dev.txt
	$(BIN)/python -m pip install -q -r requirements-dev.txt
	touch $@
