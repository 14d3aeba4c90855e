PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: setup run test test-real test-thorough test-stack lint docs surface bench lock base-image

setup: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml requirements.lock
	@scripts/make-venv "$(PYTHON)" "$(VENV)"
	@touch $@

run: setup
	@exec $(BIN)/village run $(ARGS)

test: setup
	@$(BIN)/python -m compileall -q services
	$(BIN)/pytest -q -n 5 --dist worksteal $(ARGS)

test-real: setup
	$(BIN)/pytest -q -m real $(ARGS)

test-thorough: setup
	$(BIN)/pytest -q -n 3 -m thorough $(ARGS)

test-stack: setup
	$(BIN)/pytest -q -m stack $(ARGS)
	$(BIN)/python -m benchmarks --stack

base-image:
	scripts/base-image

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python scripts/write_reference.py --check

docs: setup
	$(BIN)/python scripts/write_reference.py

surface: setup
	WRITE_SURFACE=1 $(BIN)/pytest -q tests/releases/test_surface.py

bench: setup
	$(BIN)/python -m benchmarks $(ARGS)

# Needs uv. The lock holds names, versions and hashes only, so it works with any package index.
lock:
	uv pip compile --quiet --universal --python-version 3.11 --generate-hashes --no-header --no-annotate \
		--extra dev pyproject.toml -o requirements.lock
	printf 'torch==2.7.1\nnumpy\n' | uv pip compile --quiet --python-version 3.13 --generate-hashes --no-header \
		--no-annotate --python-platform x86_64-manylinux_2_28 - -o images/torch.lock
	echo arcadedb-jvm==26.11.1.dev2 | uv pip compile --quiet --generate-hashes --no-header --no-annotate --no-deps \
		- -o images/arcadedb.lock
