TARGET := $(or $(CARGO_TARGET_DIR),target)
EFFORTLAB := $(TARGET)/release/effortlab
# The benchmarks' peers, installed on first use.
PEERS := $(abspath $(TARGET))/peers
BENCHES := engine own_python remotes training logistic search loading tables studies queries boosted scale growth
CHAKAR := pipelines/chakar-2024.yaml
NETWORKS := pipelines/chakar-2024-overfitting.yaml
LENDING := pipelines/hardt-2016.yaml pipelines/liu-2018.yaml pipelines/damour-2020.yaml
LOAD_ACS := $(EFFORTLAB) show $(CHAKAR) acs/rows >/dev/null

.PHONY: run build test papers papers-quick stress platforms bench

# The build that `run` and `test` use. `dev` takes half the time of `release`, whose program is the quicker.
PROFILE := dev

# The quickstart, which prints where its report is.
run:
	cargo run --profile $(PROFILE) --locked -- run pipelines/quickstart.yaml

build:
	cargo build --release --locked

# TESTS=--include-ignored adds those that need other programs or the papers' data.
test:
	cargo test --profile $(PROFILE) --workspace --locked -- $(TESTS)

# All five papers, with an index of their verdicts, and then Chakar et al. on the whole of ACSIncome if that can be had.
# Until that run has a lock, its verdicts (exit code 3) are reported and fail nothing.
# `papers-quick`, which CI runs, leaves out the large networks.
papers-quick: NETWORKS :=
papers papers-quick: build
	$(EFFORTLAB) check pipelines/heidari-2019.yaml $(CHAKAR) $(NETWORKS) $(LENDING) --locked --index results/index.html
	@if $(LOAD_ACS) --profile census; then \
	  $(EFFORTLAB) check $(CHAKAR) --profile census --out results/chakar-2024-census \
	    || { test $$? -eq 3 && test ! -e $(CHAKAR:.yaml=.census.lock); }; \
	elif $(LOAD_ACS); then \
	  echo "The Census Bureau's file could not be had, so ACSIncome was judged on the sample alone."; \
	else \
	  echo "Neither the Census Bureau's file nor the sample could be had, so nothing on ACSIncome was tested." >&2; exit 1; \
	fi

# The store's crash and damage tests, and the privacy tests, at full size.
stress:
	EFFORTLAB_STRESS=1 cargo test --profile $(PROFILE) --workspace --locked --test integration -- --include-ignored --nocapture --test-threads 1 cache::stress connections_cut uploaded_in_parts privacy::

# Arm under emulation, and type checks for macOS and Windows. PLATFORM_LOCKS chooses the pipelines; the others are slow when emulated.
PLATFORM_LOCKS := pipelines/quickstart.yaml $(LENDING)
platforms:
	.ci/platforms $(PLATFORM_LOCKS)

bench: build $(PEERS)/complete
	for name in $(BENCHES); do \
	  PATH="$(PEERS)/bin:$$PATH" EFFORTLAB_BINARY="$(abspath $(EFFORTLAB))" python benches/$$name.py || exit; \
	done

$(PEERS)/complete: Makefile
	micromamba create -y -p "$(PEERS)" -c conda-forge python=3.11 pip minio-server pytorch-cpu numpy scipy scikit-learn pandas openpyxl pyarrow threadpoolctl
	"$(PEERS)/bin/python" -m pip install "dvc[s3]" snakemake duckdb polars dice-ml dtai-veritas lightgbm xgboost
	touch "$@"
