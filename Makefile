# Each target builds the virtual environment that it needs.
PYTHON ?= python3
VENV ?= .venv
# The heavy peers get an environment of their own, so that `make test` proves the core works without them.
VENV_ALL ?= .venv-all
# Holds the lowest version of each dependency that pyproject.toml allows.
VENV_OLDEST ?= .venv-oldest
# Holds the newest Python that we support, from conda-forge.
VENV_NEWEST ?= .venv-newest
CONDA ?= micromamba
# Installed first, so that the version, and with it the build, can be chosen.
TORCH ?= torch==2.13.0
ARGS ?= --environment_name=pong --num_episodes=2
# One of speed, protocols, pipeline, observing, scaling, parent, states, wrapping, recording, replay and batched.
BENCH ?= speed

NATIVE := $(wildcard processors/_engine/native/*)
CPP := $(NATIVE) $(wildcard tests/cross/*.cpp)
KERNELS := $(filter-out %/bindings.cpp,$(filter %.cpp,$(NATIVE)))
BUILD_INPUTS := pyproject.toml setup.py $(NATIVE)
EXACT := -std=c++17 -ffp-contract=off
SUBPACKAGES := $(patsubst %/__init__.py,%,$(wildcard */__init__.py))
MODULES := $(filter-out setup __init__,$(basename $(wildcard *.py)))
# Test processes. 0 runs the tests in one, as a debugger needs.
JOBS ?= auto

FINGERPRINTS := processors/_engine/fingerprints.py
PROOF_TESTS := tests/environments/test_engine.py tests/environments/test_wrapped_engine.py

# The part of the tests that runs on the oldest and the newest versions.
VERSION_TESTS := tests/test_stored_formats.py tests/test_registration.py tests/processors/test_stages.py \
	tests/environments/test_gymnasium.py tests/environments/retro/test_resize_wrapper.py \
	tests/environments/vector/test_vector_wrappers.py tests/golden/test_show.py tests/agents/reports/test_report.py \
	tests/environments/test_wrapped_engine.py tests/environments/test_state.py::test_a_run_goes_on_in_another_process
# What each new Python has to show: that the engine plays there.
ENGINE_ON_TESTS := tests/environments/test_last_word.py

.PHONY: run test prove test-all test-oldest test-newest docs lint format sanitize test-arm bench clean

run: $(VENV)/.core
	$(VENV)/bin/framestep run $(ARGS)

test: $(VENV)/.test
	$(VENV)/bin/pytest -n $(JOBS) --ignore=tests/heavy -m "not sweep"

# Lets the engine stand in for edited definitions again, if it still gives their bytes. Otherwise nothing changes.
prove: $(VENV)/.test
	cp $(FINGERPRINTS) $(VENV)/fingerprints.before
	$(VENV)/bin/python tests/fingerprints.py
	$(VENV)/bin/pytest -n $(JOBS) -q $(PROOF_TESTS) || { cp $(VENV)/fingerprints.before $(FINGERPRINTS); false; }

test-all: $(VENV_ALL)/.all
	$(VENV_ALL)/bin/pytest -n $(JOBS) $(TESTS)

test-oldest: $(VENV_OLDEST)/.oldest
	$(VENV_OLDEST)/bin/framestep golden verify
	$(VENV_OLDEST)/bin/pytest -n $(JOBS) -m "not sweep" $(VERSION_TESTS)

test-newest: $(VENV_NEWEST)/.newest
	$(VENV_NEWEST)/bin/pytest -n $(JOBS) -m "not sweep" $(VERSION_TESTS) $(ENGINE_ON_TESTS)

# The site, in build/site. A broken link fails the build. The reference reads every file under the package's folder,
# so it gets a folder with links to the source alone, without the virtual environments.
docs: $(VENV)/.docs
	rm -rf build/source && mkdir -p build/source/framestep
	ln -s $(addprefix ../../../,$(SUBPACKAGES) $(MODULES:%=%.py) __init__.py) build/source/framestep
	PYTHONPATH=build/source PATH="$(abspath $(VENV))/bin:$$PATH" mkdocs build

# mypy needs the checkout under the package's name.
lint: $(VENV)/.lint
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/clang-format --dry-run --Werror $(CPP)
	mkdir -p $(VENV)/typed && ln -sfn "$(CURDIR)" $(VENV)/typed/framestep
	cd $(VENV)/typed && MYPYPATH=. ../bin/mypy --config-file framestep/pyproject.toml \
		$(SUBPACKAGES:%=-p framestep.%) -m framestep $(MODULES:%=-m framestep.%)

format: $(VENV)/.lint
	$(VENV)/bin/ruff format .
	$(VENV)/bin/ruff check --fix .
	$(VENV)/bin/clang-format -i $(CPP)

# The kernels' tests under AddressSanitizer and UBSan. Needs GCC on Linux.
sanitize: $(VENV)/.test
	$(VENV)/bin/pip install -q pybind11
	mkdir -p build/sanitized
	g++ $(EXACT) -O1 -g -shared -fPIC -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all \
		$$($(VENV)/bin/python -m pybind11 --includes) $(filter %.cpp,$(NATIVE)) -o build/sanitized/_native.so
	LD_PRELOAD="$$(g++ -print-file-name=libasan.so) $$(g++ -print-file-name=libstdc++.so)" \
		ASAN_OPTIONS=detect_leaks=0 $(VENV)/bin/pytest -s --native-module=build/sanitized/_native.so \
		tests/environments/test_wrapped_engine.py tests/processors/test_kernels.py

# The portable kernels on 64-bit ARM. Needs Debian's g++-aarch64-linux-gnu and qemu-user.
test-arm: $(VENV)/.test
	mkdir -p build
	aarch64-linux-gnu-g++ $(EXACT) -O3 -static -Iprocessors/_engine/native tests/cross/driver.cpp $(KERNELS) -o build/arm-driver
	$(VENV)/bin/python tests/cross/check.py qemu-aarch64 build/arm-driver

bench: $(VENV_ALL)/.all
	$(VENV_ALL)/bin/python benchmarks/$(BENCH).py

clean:
	rm -rf $(VENV) $(VENV_ALL) $(VENV_OLDEST) $(VENV_NEWEST) build dist *.egg-info processors/_engine/_native.*.so

$(VENV)/bin/pip $(VENV_ALL)/bin/pip $(VENV_OLDEST)/bin/pip:
	$(PYTHON) -m venv $(@:/bin/pip=)

$(VENV)/.core: $(BUILD_INPUTS) | $(VENV)/bin/pip
	$(VENV)/bin/pip install -q -e .
	touch $@

$(VENV)/.test $(VENV)/.lint: $(BUILD_INPUTS) | $(VENV)/bin/pip
	$(VENV)/bin/pip install -q -e ".[test,lint]"
	touch $(VENV)/.core $(VENV)/.test $(VENV)/.lint

$(VENV)/.docs: pyproject.toml | $(VENV)/.test
	$(VENV)/bin/pip install -q -e ".[docs]"
	touch $@

$(VENV_ALL)/.all: $(BUILD_INPUTS) | $(VENV_ALL)/bin/pip
	$(VENV_ALL)/bin/pip install -q "$(TORCH)"
	$(VENV_ALL)/bin/pip install -q -e ".[test-all]"
	touch $@

# Each "name>=version" of pyproject.toml becomes the constraint name==version.
$(VENV_OLDEST)/.oldest: $(BUILD_INPUTS) | $(VENV_OLDEST)/bin/pip
	grep -Eo '"[a-z0-9_-]+>=[0-9.]+"' pyproject.toml | tr -d '"' | sed 's/>=/==/' > $(VENV_OLDEST)/constraints.txt
	$(VENV_OLDEST)/bin/pip install -q -c $(VENV_OLDEST)/constraints.txt -e ".[test]"
	touch $@

$(VENV_NEWEST)/bin/pip:
	$(CONDA) create -q -y -p $(abspath $(VENV_NEWEST)) -c conda-forge python=3.14 pip

$(VENV_NEWEST)/.newest: $(BUILD_INPUTS) | $(VENV_NEWEST)/bin/pip
	$(VENV_NEWEST)/bin/pip install -q -e ".[test]"
	touch $@
