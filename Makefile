# Needs only Python 3.11 or later. Each target creates .venv if it is missing.
#
#   make demo [Q="a question"]   run Larkspur, the example support desk
#   make serve                   open Larkspur in the inspector
#   make test                    run the tests
#   make lint                    check style, types and layers
#   make format                  fix what ruff can
#   make bench                   race LangGraph
#   make cluster-check           run servers and workers, and break them under load
#
# ARGS="..." is passed on by demo, serve, test, bench and cluster-check.
#
# PYTHON=... chooses the interpreter for .venv.

BIN := .venv/bin
PYTHON ?= $(shell for name in python3 python3.14 python3.13 python3.12 python3.11 python; do \
	$$name -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$name && break; \
	done)
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check

# The question travels in the environment, so that quotes and $ in it stay text.
export QUESTION := $(value Q)
unexport Q

.PHONY: cluster-check demo serve test lint format bench install

demo: .venv/installed-core
	@$(BIN)/python -m examples.larkspur $(ARGS) $${QUESTION:+-- "$$QUESTION"}

serve: .venv/installed-server
	@$(BIN)/stepgraph serve --config examples/larkspur/langgraph.json \
		--db .larkspur/served/threads.db --open $(ARGS)

test: install
	$(BIN)/python -m pytest $(ARGS)

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: install
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

bench: install
	$(BIN)/python -m benchmarks $(ARGS)

cluster-check: install
	@$(BIN)/python -m benchmarks.cluster $(ARGS)

install: .venv/installed-dev

.venv/installed-core: pyproject.toml | $(BIN)/pip
	$(INSTALL) --editable .
	@touch $@

.venv/installed-server: pyproject.toml | $(BIN)/pip
	$(INSTALL) --editable '.[server]'
	@touch $@ .venv/installed-core

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(INSTALL) --editable '.[dev]'
	@touch $@ .venv/installed-core .venv/installed-server

$(BIN)/pip:
	$(or $(PYTHON),$(error Install Python 3.11 or later, or name it with PYTHON=...)) -m venv .venv
