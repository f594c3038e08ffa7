# docs/developing.md explains each target and its options.

ifeq ($(shell command -v python3),)
$(error python3 is missing: install Python 3.11 or later)
endif

MAKEFLAGS += --no-print-directory
ifdef SIDE_BY_SIDE
# Some tests run `make dev` and `make serve`, whose output must not be held back.
unexport MAKEFLAGS SIDE_BY_SIDE
else
.NOTPARALLEL:
endif
export SAM_CLI_TELEMETRY = 0

LOCAL := python3 -m local
CHECKS := .tools/checks/bin
WITH_SAM := PATH="$(CURDIR)/.tools/sam/bin:$$PATH"
WITH_STACK = $(LOCAL) run --state .local/$@ --
# A server's data persists, and may lie elsewhere behind a link.
WITH_SERVER = rm -rf "$$(readlink -f .local/$@/postgres)" .local/$@ && \
	$(LOCAL) run --server --no-build --state .local/$@ --
WITH_POSTGRES := $(LOCAL) with-postgres --
NPM := npm --prefix web
# --workspace gives every command the same features, so that the AWS SDK is compiled once.
CARGO_TEST := cargo test --locked --workspace

# ---- Running

STACK_OPTIONS = $(if $(STATE),--state '$(STATE)') $(if $(PORT),--port '$(PORT)') \
	$(if $(APP_URL),--app-url '$(APP_URL)') \
	$(if $(filter-out 0,$(FAST_RETRIES)),--fast-retries) $(if $(filter-out 0,$(ORDERED)),--ordered) \
	$(if $(filter 0,$(BUILD)),--no-build) $(if $(filter 0,$(DEMO)),--no-demo)

# make passes no SIGINT on to a recipe, but it deletes the recipe's target, and that stops the stack.
RUNNING := .tools/running-$(shell echo $$PPID)

.PHONY: dev watch serve FORCE
dev watch serve: $(RUNNING)
dev watch: STACK := dev
serve: STACK := serve
watch: STACK_OPTIONS += --watch

$(RUNNING): FORCE
	@exec $(LOCAL) --lifeline $@ $(STACK) $(STACK_OPTIONS)

# ---- Checking, quickest first

PARTS := lint-python lint-template test-template audit lint-web test-web lint-rust test-rust test-e2e
# These wait a lot, and each has a stack of its own, so two run at a time. The busiest runs beside the idlest.
WAITING_PARTS := test-browser test-outages test-server-browser test-server-e2e test-local test-server

.PHONY: test test-quick $(PARTS) $(WAITING_PARTS)
test: $(PARTS)
	@$(MAKE) --jobs=2 --output-sync SIDE_BY_SIDE=1 $(WAITING_PARTS)
	@echo "Everything passed."

test-quick: lint-rust binaries
	$(CARGO_TEST) --lib
	$(CARGO_TEST) --test all -- scenarios:: conformance:: --skip e2e::
	$(or $(CARGO_TARGET_DIR),target)/debug/simulate --seeds 200
	$(WITH_SERVER) $(CARGO_TEST) --test all conformance::e2e::on_postgres::

lint-python: tools
	$(CHECKS)/ruff format --check
	$(CHECKS)/ruff check
	$(CHECKS)/mypy

lint-template: tools
	$(WITH_SAM) sam validate --lint --region us-east-1 --template template.yaml

test-template: tools
	$(CHECKS)/pytest -q $(addprefix --ignore=tests/python/,arm64 dependencies local_stack server)

audit: tools
	$(CHECKS)/pytest -q tests/python/dependencies

lint-web: node-modules
	$(NPM) run lint

test-web: node-modules
	$(NPM) test

lint-rust: tools
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings

test-rust: binaries interpreters
	$(CARGO_TEST) -- --skip e2e::

# These mostly wait, so they run side by side.
test-e2e: tools
	$(WITH_STACK) $(CARGO_TEST) --test all e2e:: -- --skip on_postgres:: --test-threads 64

test-browser: node-modules
	$(WITH_STACK) $(NPM) run test:e2e

# These kill functions and break services, so they have a stack to themselves.
test-outages: tools
	$(WITH_STACK) $(CARGO_TEST) --test all e2e::outages -- --ignored --test-threads 1

test-local: binaries
	$(CHECKS)/pytest -q tests/python/local_stack

# Each file has a process, so that their waits overlap.
test-server: binaries
	$(CHECKS)/pytest -q --dist=loadfile --numprocesses=$(words $(wildcard tests/python/server/test_*)) tests/python/server

test-server-e2e: binaries
	$(WITH_SERVER) $(CARGO_TEST) --test all e2e:: -- --skip on_aws:: --test-threads 64
	$(WITH_SERVER) $(CARGO_TEST) --test all e2e::outages -- --skip on_aws:: --ignored --test-threads 1

test-server-browser: binaries node-modules
	$(WITH_SERVER) $(NPM) run test:e2e -- --project=chromium --grep=@server

# Not among the PARTS, since it needs a cross compiler and QEMU.
.PHONY: test-arm64
test-arm64: export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER ?= aarch64-linux-gnu-gcc
test-arm64: tools
	cargo build --locked --target aarch64-unknown-linux-gnu --bin api --bin ingest --bin dispatcher $(CARGO_OPTIONS)
	$(CHECKS)/pytest -q tests/python/arm64

# ---- Everything else

SEEDS ?= 100000
FIRST_SEED ?= 0

.PHONY: simulate pin-release pin-server test-large-recovery bench bench-server openapi dist
simulate:
	cargo build --locked --workspace --config .cargo/simulate.toml --bin simulate
	$(or $(CARGO_TARGET_DIR),target)/debug/simulate \
		$(if $(SEED),--seed $(SEED),--first-seed $(FIRST_SEED) --seeds $(SEEDS))

pin-release:
	RELEASE='$(RELEASE)' $(CARGO_TEST) --test all releases::pin -- --ignored

pin-server: binaries
	PYTHONPATH=. $(CHECKS)/python tests/python/server/pinning.py '$(RELEASE)'

test-large-recovery:
	$(CARGO_TEST) --test all recovers_100_000 -- --ignored

bench: tools
	$(WITH_SAM) cargo lambda build --release --bin api --bin ingest --bin dispatcher --bin baseline
	cargo build --locked --workspace --bin bench
	$(or $(CARGO_TARGET_DIR),target)/debug/bench $(BENCH_OPTIONS)

bench-server:
	cargo build --locked --release --package taskhook-server --package taskhook-bench-server
	$(WITH_POSTGRES) $(or $(CARGO_TARGET_DIR),target)/release/bench-server

openapi: node-modules
	UPDATE_SNAPSHOTS=1 $(CARGO_TEST) --test all openapi::
	$(NPM) run api-types

dist:
	@$(LOCAL) dist $(if $(ARCHITECTURE),--architecture '$(ARCHITECTURE)')

# ---- What the targets above need

.PHONY: tools interpreters binaries node-modules
tools:
	@$(LOCAL) install checks emulator sam server

# The manual's PHP and Ruby samples are run by a test.
interpreters:
	@$(LOCAL) interpreters

binaries: tools
	cargo build --locked --workspace --bin api --bin ingest --bin dispatcher --bin taskhook --bin taskhook-server

node-modules: tools web/node_modules/.package-lock.json

web/node_modules/.package-lock.json: web/package-lock.json
	$(NPM) ci --include=dev
