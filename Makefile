# Each target sets up what it needs inside .venv, .tools and target, all ignored by git.
PYTHON ?= python3
BIN := .venv/bin
RIPGREP := .tools/bin/rg
FD := .tools/bin/fd
NATIVE := python/toolroll/_native.abi3.so
RUST := $(shell find rust -name '*.rs' -o -name '*.scm' -o -name Cargo.toml) Cargo.toml Cargo.lock
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python
HOST = $(shell rustc --print host-tuple)
MACOS := aarch64-apple-darwin
PORTABLE := x86_64-unknown-linux-gnu x86_64-unknown-linux-musl aarch64-unknown-linux-gnu
TARGETS = $(HOST) $(filter-out $(HOST),$(PORTABLE))

export PYO3_PYTHON := $(CURDIR)/$(BIN)/python

.PHONY: demo test test-floors test-installs lint ray bench chart docs dist setup

demo: $(NATIVE)
	$(BIN)/toolroll call grep '{"pattern": "def (a?call_tool|warm)\\b", "glob": "*.py"}'

test: setup
	cargo test --locked --profile quick -p toolroll-syntax -p toolroll-check -p toolroll-core
	$(BIN)/pytest -q -n 2 $(if $(TOOLROLL_FUZZ),--timeout=0)

# Runs the tests of each extra with its packages at the oldest release allowed. ONLY names some extras.
test-floors: setup
	$(BIN)/python scripts/check_floors.py $(ONLY)

# Runs the README's examples as installed from a new wheel, the sdist and the last commit's git URL.
test-installs: TARGETS = $(HOST)
test-installs: export CARGO_TARGET_DIR := $(CURDIR)/target
test-installs: dist
	bash scripts/check_install.sh dist/*.whl $(PYTHON)
	bash scripts/check_install.sh dist/*.tar.gz $(PYTHON)
	bash scripts/check_install.sh "git+file://$(CURDIR)" $(PYTHON)

# The check for macOS links nothing, so `true` stands in for the compiler of the C grammars.
lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --platform darwin
	$(BIN)/python -m mypy.stubtest toolroll._native
	$(BIN)/lint-imports
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings
	@if [ -d "$$(rustc --print target-libdir --target $(MACOS))" ]; then set -x; \
		CC_$(subst -,_,$(MACOS))=true AR_$(subst -,_,$(MACOS))=true \
		cargo clippy --locked --all-targets --target $(MACOS) -- -D warnings; \
	else echo "Skipped the Rust for macOS, which needs its standard library: rustup target add $(MACOS)"; fi

# Runs examples/ray_evaluation.py, in an environment of its own and with no network but loopback.
ray: $(NATIVE)
	bash scripts/run_ray_example.sh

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

# TARGETS names the Rust targets to build wheels for.
dist: .venv/dist
	PATH="$(CURDIR)/$(BIN):$$PATH" bash scripts/build_wheels.sh $(TARGETS)

setup: $(NATIVE) .venv/dev $(RIPGREP)

.venv/build: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv
	$(INSTALL) -r pyproject.toml --group build
	touch $@

.venv/dev: .venv/build
	$(INSTALL) -r pyproject.toml --all-extras --group dev
	touch $@

.venv/dist: .venv/build
	$(INSTALL) --group dist
	touch $@

$(NATIVE): .venv/build $(RUST)
	VIRTUAL_ENV=$(CURDIR)/.venv PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/maturin develop --release --locked --uv
	touch $@

$(RIPGREP):
	cargo install ripgrep --version 15.2.0 --locked --root .tools

$(FD):
	cargo install fd-find --version 10.5.0 --locked --root .tools
