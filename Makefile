PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

export ORT_DISABLE_TELEMETRY := 1

.PHONY: first report test fast lint env
.DEFAULT_GOAL := report

FIRST_OPS := bce_with_logits,conv2d,cross_entropy,embedding_bag,gelu,interpolate,kl_div,layer_norm,matmul,nms,roi_align,softmax

## A first report, soon: twelve ops on every backend.
first: env
	$(BIN)/opconform run --profile quick --op $(FIRST_OPS) $(ARGS)

## Run the suite and write conformance-report/. Options go in ARGS, as in ARGS="--op nms".
report: env
	$(BIN)/opconform run $(ARGS)

## Run the suite and the project's own tests.
test: env
	$(BIN)/pytest -n auto $(ARGS)

## The project's tests that export nothing and take little time: under a minute on two cores.
fast: env
	$(BIN)/pytest -n auto -m "not slow" tests $(ARGS)

lint: env
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

env: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "opconform needs Python 3.11 or newer; name one with PYTHON=")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --constraint constraints.txt --editable '.[all,test,lint]'
	touch $@
