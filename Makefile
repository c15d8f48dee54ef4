PYTHON ?= python3
PORT ?= 8000
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable

KERNEL_TESTS := $(addprefix tests/clsi/test_,$(addsuffix .py,basis clustering neighbours products weighting)) \
	$(addprefix tests/clsi_server/,test_strings.py text index search explore)

.PHONY: run shop test test-bounds check format install constraints

# Serve on SQLite, with the demo collection loaded.
run: .venv/installed
	@$(BIN)/python examples/serve_demo.py $(PORT)

# Serve the example storefront. Needs npm.
shop: .venv/installed
	@$(BIN)/python -m examples.shop.serve --port $(PORT)

# For a part of the suite: make test ARGS="tests/clsi -k weighting"
test: install
	$(BIN)/pytest $(ARGS)

# The tests that drive the kernels, with every index checked. Such kernels are cached apart from the usual ones.
test-bounds: install
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest $(KERNEL_TESTS) $(ARGS)

check: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

format: install
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

install: .venv/installed-dev

# After a change of dependencies. Needs uv; ARGS=--upgrade takes the newest versions.
constraints:
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 --quiet --no-annotate \
		--custom-compile-command "make constraints" --output-file constraints.txt $(ARGS)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("This needs Python 3.11 or later: make PYTHON=python3.11 ...")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) .
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) ".[dev]"
	@touch $@ .venv/installed
