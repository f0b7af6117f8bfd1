PYTHON ?= python3
PORT ?= 8000
BIN := .venv/bin
PIP := $(BIN)/python -m pip --disable-pip-version-check --quiet
COMPILE := $(BIN)/uv pip compile --quiet --universal --python-version 3.11 \
	--custom-compile-command "make lock"

# The tests start hundreds of processes, and each would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install up test lint test-slow lock types
.DELETE_ON_ERROR:

install: .venv/.development

up: .venv/.runtime
	@exec $(BIN)/memgov up --demo --port $(PORT)

test: lint
	$(BIN)/pytest -m "not slow" -n 2 --dist loadfile

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/memgov makemigrations --check --dry-run

test-slow: install .venv/mem0/.installed clients/typescript/node_modules/.installed
	$(BIN)/pytest -m slow -n 2 --dist loadfile

# Pins what pyproject.toml asks for. Existing pins stay, unless you pass UPGRADE=--upgrade.
lock: | .venv/.created
	@test -x $(BIN)/uv || $(PIP) install uv
	$(COMPILE) $(UPGRADE) pyproject.toml --output-file requirements.lock
	$(COMPILE) $(UPGRADE) pyproject.toml --extra dev --constraints requirements.lock --output-file requirements-dev.lock
	$(COMPILE) $(UPGRADE) tests/api/mem0.in --output-file tests/api/mem0.lock

# Rewrites the TypeScript client's types. Run it after you change the API.
types: install clients/typescript/node_modules/.installed
	$(BIN)/memgov spectacular --format openapi-json | npm --prefix clients/typescript run --silent types > clients/typescript/src/schema.ts

clients/typescript/node_modules/.installed: clients/typescript/package-lock.json
	npm --prefix clients/typescript ci --ignore-scripts --no-audit --no-fund
	@touch $@

.venv/.created:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("memgov needs Python 3.11 or later: try make PYTHON=python3.11")'
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@touch $@

.venv/.runtime: requirements.lock pyproject.toml | .venv/.created
	@echo "Installing memgov and its libraries into .venv ..."
	@$(PIP) install --requirement requirements.lock --editable .
	@touch $@

.venv/.development: requirements-dev.lock .venv/.runtime
	@echo "Installing the development tools into .venv ..."
	@$(PIP) install --requirement requirements-dev.lock --editable ".[dev]"
	@touch $@

# mem0's own client, for the tests. Its pin of protobuf keeps it out of .venv itself.
.venv/mem0/.installed: tests/api/mem0.lock | .venv/.created
	@echo "Installing mem0's client into .venv/mem0 ..."
	@$(BIN)/python -m venv --clear --without-pip $(@D)
	@$(PIP) --python $(@D)/bin/python install --requirement $<
	@touch $@
