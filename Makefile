# make run, make serve and make test need only python3 and make. The rest install what more they need, or name it.
PYTHON ?= python3
BIN := .venv/bin
PIP := -m pip install --quiet --disable-pip-version-check
PYTEST := $(BIN)/pytest -q
SAM := .build/sam/bin/sam
PIN := $(BIN)/python -m uv pip compile --quiet --no-header --no-annotate

export SAM_CLI_TELEMETRY := 0
# With no bytecode on disk, each process that a test or a benchmark starts would compile all that it imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run serve test check test-integration test-install soak bench build invoke deploy lock clean

run: .venv/.runtime
ifneq ($(wildcard sources.toml),)
	@$(BIN)/collector run --force
	@printf '\nNext:\n  $(BIN)/collector status\n  $(BIN)/collector export | head -n 1\n  $(BIN)/collector serve\n'
else
	@$(BIN)/python -m tools.demo
endif

serve: .venv/.runtime
ifneq ($(wildcard sources.toml),)
	@$(BIN)/collector serve
else
	@$(BIN)/python -m tools.demo serve
endif

test: .venv/.test
	$(PYTEST) -n 3 --dist worksteal

check: .venv/.check $(SAM)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	AWS_EC2_METADATA_DISABLED=true AWS_ACCESS_KEY_ID=none AWS_SECRET_ACCESS_KEY=none \
		$(SAM) validate --lint --region us-east-1

test-integration: .venv/.pages $(SAM)
	$(PYTEST) -n 2 --dist loadgroup -m "integration or hypothesis" --hypothesis-profile thorough

test-install: .venv/.runtime
	$(BIN)/python -m tools.install

SCHEDULES ?= 10000
soak: .venv/.test
	SOAK_SCHEDULES=$(SCHEDULES) $(PYTEST) -n 2 -m "" tests/faults -k seeded_schedules

bench: .venv/.test $(SAM)
	@$(BIN)/python -m benchmarks $(PARTS)

build: .venv/.test $(SAM)
	$(BIN)/python -m tools.build

invoke: .venv/.test $(SAM)
	@$(BIN)/python -m tools.invoke $(EVENT)

# STACK, PARAMETERS and COPY_FROM reach it through the environment, where no shell spoils their quotes.
deploy: .venv/.test $(SAM)
	@$(BIN)/python -m tools.deploy

# Pins what pyproject.toml asks for. UPGRADE=--upgrade also moves the pins.
lock: .venv/.runtime
	$(BIN)/python $(PIP) uv
	$(PIN) $(UPGRADE) --universal --python-version 3.11 --extra parquet --extra browser pyproject.toml -o requirements/runtime.txt
	$(PIN) $(UPGRADE) --universal --python-version 3.11 -c requirements/runtime.txt \
		--group test -o requirements/test.txt
	$(PIN) $(UPGRADE) --universal --python-version 3.11 -c requirements/runtime.txt -c requirements/test.txt \
		--group check -o requirements/check.txt
	$(PIN) $(UPGRADE) --universal --python-version 3.11 -c requirements/runtime.txt -c requirements/test.txt \
		--group pages -o requirements/pages.txt
	$(PIN) $(UPGRADE) --universal --python-version 3.11 --group sam -o requirements/sam.txt
	$(PIN) $(UPGRADE) --universal --python-version 3.11 --group scrapy -o requirements/scrapy.txt
	$(PIN) $(UPGRADE) --universal --python-version 3.11 --group dlt -o requirements/dlt.txt
	$(PIN) $(UPGRADE) --python-version 3.13 --group runtime-client -o requirements/runtime-client.txt
	$(PIN) --python-version 3.13 --python-platform aarch64-manylinux_2_34 -c requirements/runtime.txt \
		$(addprefix --no-emit-package ,awscrt rich markdown-it-py mdurl pygments waitress) \
		pyproject.toml -o layers/collector/requirements.txt

# Leaves the stores, .collector and .collector-demo.
clean:
	rm -rf .venv .build .aws-sam

.venv/.runtime: pyproject.toml requirements/runtime.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed. Try: make PYTHON=python3.13")'
	@echo "Setting up .venv"
	@$(PYTHON) -m venv .venv
	@$(BIN)/python $(PIP) -r requirements/runtime.txt -e .
	@touch $@

.venv/.test: .venv/.runtime requirements/test.txt
	$(BIN)/python $(PIP) -r requirements/test.txt
	@touch $@

.venv/.pages: .venv/.test requirements/pages.txt
	$(BIN)/python $(PIP) -r requirements/pages.txt
	@touch $@

.venv/.check: .venv/.test requirements/check.txt
	$(BIN)/python $(PIP) -r requirements/check.txt
	@touch $@

# SAM has an environment of its own, or it would hold boto3 and pydantic back.
$(SAM): requirements/sam.txt
	$(PYTHON) -m venv .build/sam
	.build/sam/bin/python $(PIP) -r requirements/sam.txt
	@touch $@
