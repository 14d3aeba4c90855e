PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Without bytecode, each worker and each `village` that a test starts would compile everything again.
PYTEST := env -u PYTHONDONTWRITEBYTECODE $(BIN)/pytest -q
# Each worker imports every file that it is shown, even if no test there is chosen.
NO_REAL_PARTS := --ignore tests/real --ignore tests/stack

.PHONY: setup setup-train run test test-real test-thorough test-stack test-stack-training lint docs site surface prompt-hashes bench lock base-image

setup: $(VENV)/.installed

# Only what `village run` needs.
$(VENV)/.runnable: pyproject.toml requirements-run.lock
	@echo "Downloading the Python packages for a village into $(VENV) (once; about 250 MB on disk)."
	@scripts/make-venv "$(PYTHON)" "$(VENV)" requirements-run.lock --no-compile
	@touch $@

# Every extra, and the tools for tests.
$(VENV)/.installed: pyproject.toml requirements.lock requirements-run.lock
	@echo "Downloading the Python packages for all extras and tests into $(VENV) (about 500 MB, once)."
	@scripts/make-venv "$(PYTHON)" "$(VENV)" requirements.lock
	@touch $@ $(VENV)/.runnable

# The extra `train`, which is left out of `setup` for its size.
setup-train: $(VENV)/.trainable

$(VENV)/.trainable: requirements-train.lock $(VENV)/.installed
	@echo "Downloading PyTorch, transformers and peft into $(VENV) (about 3 GB, once)."
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-deps --require-hashes -r $<
	@touch $@

# Once the extras are there, they are kept at the same versions as the rest.
run: $(or $(wildcard $(VENV)/.installed),$(VENV)/.runnable)
	@exec $(BIN)/village run $(ARGS)

test: setup
	@$(BIN)/python -m compileall -q services
	IN_MEMORY=1 $(PYTEST) -n 5 --dist worksteal $(NO_REAL_PARTS) $(ARGS)

test-real: setup-train
	$(PYTEST) -m real $(ARGS)

test-thorough: setup
	$(PYTEST) -n 3 --dist worksteal $(NO_REAL_PARTS) -m thorough $(ARGS)

test-stack: setup
	$(BIN)/pytest -q -m stack $(ARGS)
	$(BIN)/python -m benchmarks --stack

test-stack-training: setup
	$(BIN)/pytest -q -s -m stack tests/stack/training.py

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

site: $(VENV)/.mkdocs
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --strict

$(VENV)/.mkdocs: requirements-site.lock $(VENV)/.installed
	@echo "Downloading MkDocs into $(VENV) (about 30 MB, once)."
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-deps --require-hashes -r $<
	@touch $@

surface: setup
	WRITE_EXPECTED=1 $(BIN)/pytest -q tests/releases/test_surface.py

prompt-hashes: setup
	WRITE_EXPECTED=1 $(BIN)/pytest -q -m "" tests/runner/test_same_prompts.py

bench: setup
	$(BIN)/python -m benchmarks $(ARGS)

# Needs uv. The lock holds names, versions and hashes only, so it works with any package index.
lock:
	uv pip compile --quiet --universal --python-version 3.11 --generate-hashes --no-header --no-annotate \
		--extra dev pyproject.toml -o requirements.lock
	uv pip compile --quiet --universal --python-version 3.11 --generate-hashes --no-header --no-annotate \
		--extra editable --constraint requirements.lock pyproject.toml -o requirements-run.lock
	uv pip compile --quiet --universal --python-version 3.11 --generate-hashes --no-header --no-annotate \
		--extra train --constraint requirements.lock pyproject.toml -o requirements-train.lock
	printf 'mkdocs<2\nmkdocs-material\n' | uv pip compile --quiet --universal --python-version 3.11 --generate-hashes \
		--no-header --no-annotate --constraint requirements.lock - -o requirements-site.lock
	printf 'peft\ntorch\ntransformers\n' | uv pip compile --quiet --python-version 3.13 --generate-hashes --no-header \
		--no-annotate --python-platform x86_64-manylinux_2_28 --constraint requirements-train.lock - -o images/torch.lock
	echo arcadedb-jvm==26.11.1.dev2 | uv pip compile --quiet --generate-hashes --no-header --no-annotate --no-deps \
		- -o images/arcadedb.lock
