PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed

PEERS := .venv-peers
LOWEST := .venv-lowest

.PHONY: run test test-lowest quick format coverage docs bench setup

run: $(READY)
	$(BIN)/bandit-gym reproduce

test: docs
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -q -n 2 --dist worksteal

quick: $(READY)
	$(BIN)/pytest -q -n 2 -m "not statistical and not slow" --ignore tests/integration

format: $(READY)
	$(BIN)/ruff check --select I,RUF022 --fix .
	$(BIN)/ruff format .

coverage: $(READY)
	$(BIN)/pytest -q -n 2 --cov --cov-report term:skip-covered --cov-report html:build/coverage

# The tests, with every dependency at the lowest version that pyproject.toml allows.
test-lowest: $(LOWEST)/.installed
	NUMBA_CACHE_DIR=$(CURDIR)/$(LOWEST)/numba-cache $(LOWEST)/bin/pytest -q -n 2

# Strict, so a broken link or anchor fails.
docs: $(READY)
	$(BIN)/python docs/gather_site.py
	$(BIN)/zensical build --strict --clean

bench: $(PEERS)/.installed
	$(PEERS)/bin/python -m benchmarks.speed

setup: $(READY)

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

$(LOWEST)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv --clear $(LOWEST)
	sed -n 's/^    "\(.*\)>=\(.*\)",$$/\1==\2/p' pyproject.toml > $(LOWEST)/floors.txt
	$(LOWEST)/bin/pip install --quiet --constraint constraints.txt --constraint $(LOWEST)/floors.txt --editable ".[dev]"
	touch $@

# These two peers pin old releases of everything, so their dependencies come from peers.txt.
$(PEERS)/.installed: pyproject.toml constraints.txt benchmarks/peers.txt
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/pip install --quiet --constraint constraints.txt --editable . --requirement benchmarks/peers.txt
	$(PEERS)/bin/pip install --quiet --no-deps obp==0.4.1 space-bandits==0.0.993
	touch $@
