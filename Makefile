# Each target installs what it is missing: tools/packages has the lists of Debian packages, and
# tools/requirements those of Python packages, which go into .venv.

PYTHON ?= python3
JOBS ?= $(shell nproc)
PYTEST = .venv/bin/python -m pytest
IN_PARALLEL = -n $(JOBS) --dist loadfile
PRESETS = release asan fuzz tsan aarch64
VMA = build/conda/include/vma

.PHONY: all command python demo test test-all sanitize cross guest browser frameworks installs fuzz lint format bench bench-tflite bench-executorch bench-onnx bench-pool bench-shared bench-switches bench-pte-check clean
.NOTPARALLEL:
.SECONDARY:

all: command python requirements-onnx

include tools/dist/dist.mk

command: build/release/build.ninja
	cmake --build build/release -j $(JOBS) --target arenaplan_cli

python: build/release/build.ninja
	cmake --build build/release -j $(JOBS) --target arenaplan_python
	@echo "$(CURDIR)/build/release/python" \
	  > "$$(.venv/bin/python -c 'import site; print(site.getsitepackages()[0])')/arenaplan.pth"

demo: command
	@echo
	build/release/arenaplan plan examples/demo/shapes.tflite --rewrite --target cortex-m4 \
	  -o build/small.tflite --report build/plan.html

test: built-release python requirements-test
	ctest --test-dir build/release -j $(JOBS) --output-on-failure
	$(PYTEST) $(IN_PARALLEL)

test-all: test sanitize cross guest browser frameworks installs portable

sanitize: built-asan built-tsan python requirements-test
	ctest --test-dir build/asan -j $(JOBS) --output-on-failure
	ARENAPLAN_COMMAND=build/asan/arenaplan $(PYTEST) $(IN_PARALLEL) -m "command and not heavy" \
	  --ignore tests/engines/onnxruntime $(addprefix tests/,capi cli engines examples formats share)
	ctest --test-dir build/tsan -j $(JOBS) --output-on-failure

cross: packages-test-all built-aarch64 command
	$(PYTHON) tools/parse_x32.py build/release

guest: packages-test-all build/release/build.ninja build/guest/vmlinuz
	cmake --build build/release -j $(JOBS) --target heap_backends_tests guest_init
	tests/share/guest/run.sh build/guest/vmlinuz build/release

browser: packages-browser command python requirements-test requirements-browser
	$(PYTEST) tests/browser

frameworks: python requirements-test requirements-frameworks
	$(PYTEST) $(IN_PARALLEL) tests/frameworks

# Two of these tests clone the repository, so they see only what is committed.
installs: packages-test-all built-release requirements-test requirements-installs
	$(PYTEST) tests/install

fuzz: packages-fuzz build/fuzz/build.ninja python requirements-test
	JOBS=$(JOBS) tests/fuzz/run.sh
	ARENAPLAN_SEED_FACTOR=100 $(PYTEST) tests/engines/onnx/test_onnx_fuzz.py

build/guest/vmlinuz:
	tests/share/guest/fetch-kernel.sh $@

lint: packages-lint built-release requirements-test requirements-bench requirements-browser requirements-lint
	tools/lint.sh

format: packages-lint built-release requirements-test requirements-bench requirements-browser requirements-lint
	tools/lint.sh --fix

bench: bench-tflite bench-executorch bench-onnx bench-pool bench-shared bench-switches bench-pte-check packages-bench command requirements-bench requirements-test
	.venv/bin/python bench/solver.py
	.venv/bin/python bench/graphs.py
	.venv/bin/python bench/split.py

bench-tflite: packages-bench command requirements-bench requirements-test build/tigris/bin/tigris
	.venv/bin/python bench/tflite.py
	.venv/bin/python bench/tflite.py --steps
	.venv/bin/python bench/tflite.py --speed
	.venv/bin/python bench/tflite_memories.py

# It has an environment of its own, since it limits the version of a package that the tests use.
build/tigris/bin/tigris: tools/requirements/tigris.txt | packages-build
	$(PYTHON) -m venv build/tigris
	build/tigris/bin/pip install -q -r $<
	@touch $@

bench-executorch: python requirements-test requirements-frameworks
	.venv/bin/python bench/executorch_exports.py

bench-onnx: command python requirements-test requirements-frameworks
	.venv/bin/python bench/onnx_rewrite.py
	.venv/bin/python bench/onnx_sessions.py

bench-pte-check: command
	cmake --build build/release -j $(JOBS) --target pte_check_bench
	build/release/bench/pte_check_bench build/release/arenaplan build/large.pte

bench-pool: packages-bench build/release/build.ninja $(VMA)/vk_mem_alloc.h
	cmake -B build/release -DARENAPLAN_VMA_INCLUDE=$(abspath $(VMA))
	cmake --build build/release -j $(JOBS) --target pool_bench
	build/release/bench/pool_bench

bench-shared: build/release/build.ninja
	cmake --build build/release -j $(JOBS) --target shared_bench
	build/release/bench/shared_bench

bench-switches: build/release/build.ninja
	cmake --build build/release -j $(JOBS) --target switches_bench
	build/release/bench/switches_bench "$${ARENAPLAN_DATA:-../shared/data}"/packing/*.csv

# Debian 12 has no package of VMA, which the pool is measured against.
$(VMA)/vk_mem_alloc.h:
	tools/install-conda.sh build/conda vulkan-memory-allocator=3.3.0

include web/web.mk

clean:
	rm -rf build .venv

packages-%:
	@tools/install-packages.sh tools/packages/$*.txt

requirements-%: .venv/installed-%
	@:

.venv/installed-%: tools/requirements/%.txt | .venv/bin/pip
	.venv/bin/pip install -q -r $<
	@touch $@

.venv/bin/pip: | packages-build
	$(PYTHON) -m venv .venv

# Only for the presets: as a pattern for any folder, it would also take those of `dist`.
$(PRESETS:%=build/%/build.ninja): build/%/build.ninja: CMakePresets.json | packages-build requirements-build
	cmake --preset $*

built-%: build/%/build.ninja
	cmake --build build/$* -j $(JOBS)
