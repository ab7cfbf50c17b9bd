PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: demo test bench figures

demo: $(INSTALLED)
	$(BIN)/ifmp demo
	$(BIN)/scm demo

test: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest

# make bench BENCH="ifmp --sizes small" runs a part.
bench: $(INSTALLED)
	$(BIN)/python benchmarks/run.py $(BENCH)

figures: $(INSTALLED)
	for script in experiments/*.py; do $(BIN)/python $$script || exit 1; done

$(INSTALLED): pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Install Python 3.11 or 3.12, and name it: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --editable '.[dvs,dev]'
	touch $@
