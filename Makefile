PYTHON ?= python3
UV := $(or $(shell command -v uv),.tools/bin/uv)

.PHONY: run test lint bench setup

run: setup
	.venv/bin/pairbench run

# Tests start many processes, and each would compile the source again if Python may not write bytecode.
test: setup
	.venv/bin/python -m compileall -q .typing/pairbench/*/
	.venv/bin/pytest -n 2 --dist loadfile --no-loadscope-reorder

lint: setup
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	PYTHONPATH=.typing .venv/bin/lint-imports

# Left out, since they need a folder of AgentDojo's recorded runs (RUNS) or the Python of another checkout:
#   attacked_sweep.py RUNS, policy_loop.py OTHER_PYTHON RUNS, decision.py OTHER_PYTHON RUNS
# study_cost.py needs PAIRBENCH_SHARED, and the last row of answer_keys.py the original τ-bench. Each says if it skips.
bench: setup
	for name in commands decision resuming answer_keys sweep_scale concurrency coverage study_cost traces_scale worst_case; do \
		echo "== $$name"; .venv/bin/python benchmarks/$$name.py || exit; done
	echo "== live_sweep"; .venv/bin/python benchmarks/live_sweep.py $(UV)

setup: $(UV)
	$(UV) sync --quiet --inexact --all-extras --python "$$($(PYTHON) -c 'import sys; print(sys.executable)')"

# Some systems ship Python without venv, others without pip.
.tools/bin/uv:
	($(PYTHON) -m venv .tools && .tools/bin/pip install --quiet uv) \
		|| $(PYTHON) -m pip install --quiet --upgrade --target .tools uv
