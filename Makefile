# Needs only make and Python 3.11 or later. Everything is installed into .venv.
PYTHON ?= python3
LISTEN ?= 127.0.0.1:8888
BIN := .venv/bin

.PHONY: demo check test lint kind manifests lock

# Serve the example cluster.
demo: .venv/.runtime
	@echo "In another terminal, ask where a pod fits:"
	@echo
	@echo "  curl -s --data-binary @config/example-request.json http://$(LISTEN)/filter"
	@echo
	@echo "Or see what this cluster would not survive, and open report.html:"
	@echo
	@echo "  $(BIN)/kube-extender report --snapshot config/example-cluster.yaml -o html > report.html"
	@echo
	$(BIN)/kube-extender serve --snapshot config/example-cluster.yaml --listen $(LISTEN)

# The linters and the unit tests. They download nothing but the Python packages.
check: lint
	$(BIN)/pytest --numprocesses 2 --dist worksteal tests/unit

# Every check. The first run downloads etcd, Kubernetes and Helm into the user's cache folder.
test: lint
	$(BIN)/python -m compileall -q extender  # the tests start it hundreds of times
	$(BIN)/pytest --numprocesses 4 --dist worksteal  # a worker waits about half of the time

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

# Build the image, and run the stories and the tests that need a kubelet on new kind clusters. Needs Docker.
kind: .venv/.dev
	$(BIN)/pytest --kind --timeout 1200 tests/e2e/test_stories.py tests/kubelet

# Write the plain manifests again after a change to the chart.
manifests: .venv/.dev
	$(BIN)/python -m tests.lab.chart

# Write the lock files again after a change to pyproject.toml. `make lock UPGRADE=1` takes newer releases.
COMPILE = $(BIN)/uv pip compile pyproject.toml --quiet --universal --python-version 3.11 \
	--no-annotate --custom-compile-command "make lock" $(if $(UPGRADE),--upgrade)
lock: | $(BIN)/python
	$(BIN)/python -m pip install --quiet uv
	$(COMPILE) --extra devices --generate-hashes --output-file requirements/runtime.txt
	$(COMPILE) --extra dev --constraints requirements/runtime.txt --output-file requirements/dev.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Needs Python 3.11+: make PYTHON=...")'
	$(PYTHON) -m venv .venv

.venv/.runtime .venv/.dev: .venv/.%: requirements/%.txt pyproject.toml | $(BIN)/python
	@echo "Installing into .venv. The first time, this takes a minute or two."
	$(BIN)/python -m pip install --quiet --requirement $<
	$(BIN)/python -m pip install --quiet --no-deps --editable .
	@touch $@
