PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint format

demo: .venv/.installed-demo
	@$(BIN)/ngg-stream demo

# The tests mostly wait for servers, so more of them run at once than there may be cores.
test: lint
	$(BIN)/pytest --numprocesses 3 --dist loadfile

lint: .venv/.installed-dev
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/.installed-dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

# The target is pip, not python: a half-made environment has only the latter.
$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("ngg-stream needs Python 3.11 or later: try make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/.installed-%: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing ngg-stream[$*] into .venv"
	@$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[$*]'
	@touch $@
