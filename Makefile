# Each target sets up what it needs inside .venv, .tools and target, all ignored by git.
PYTHON ?= python3
BIN := .venv/bin
RIPGREP := .tools/bin/rg
FD := .tools/bin/fd
NATIVE := python/toolroll/_native.abi3.so
RUST := $(shell find rust -name '*.rs' -o -name '*.scm' -o -name Cargo.toml) Cargo.toml Cargo.lock
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python

export PYO3_PYTHON := $(CURDIR)/$(BIN)/python

.PHONY: demo test lint bench chart docs dist setup

demo: $(NATIVE)
	$(BIN)/toolroll call grep '{"pattern": "def (a?call_tool|warm)\\b", "glob": "*.py"}'

test: setup
	cargo test --locked --profile quick -p toolroll-syntax -p toolroll-check -p toolroll-core
	$(BIN)/pytest -q -n 2 $(if $(TOOLROLL_FUZZ),--timeout=0)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest toolroll._native
	$(BIN)/lint-imports
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings

# CORPUS is a source tree that the benchmarks may write in; without it they generate one.
# SEARCHES is a file of recorded searches, of which SAMPLE are asked; without it they are drawn from the tree.
# ONLY=benches/long runs the scale, soak and indexed-peer benchmarks instead.
bench: setup $(FD)
	mkdir -p .benchmarks
	$(BIN)/pytest -q $(or $(ONLY),benches --ignore=benches/long) --timeout=0 --benchmark-quiet \
		--benchmark-json=.benchmarks/latest.json $(if $(CORPUS),--corpus=$(CORPUS)) \
		$(if $(SEARCHES),--searches=$(SEARCHES)) $(if $(SAMPLE),--sample=$(SAMPLE))

chart:
	$(PYTHON) scripts/chart.py .benchmarks/latest.json > docs/chart.svg

docs: setup
	$(BIN)/python scripts/tool_reference.py > docs/tools.md

dist: .venv/build
	$(BIN)/maturin build --release --locked --sdist --out dist

setup: $(NATIVE) .venv/dev $(RIPGREP)

.venv/build: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv
	$(INSTALL) -r pyproject.toml --group build
	touch $@

.venv/dev: .venv/build
	$(INSTALL) -r pyproject.toml --all-extras --group dev
	touch $@

$(NATIVE): .venv/build $(RUST)
	VIRTUAL_ENV=$(CURDIR)/.venv PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/maturin develop --release --locked --uv
	touch $@

$(RIPGREP):
	cargo install ripgrep --version 15.2.0 --locked --root .tools

$(FD):
	cargo install fd-find --version 10.5.0 --locked --root .tools
