import os

# Each test process has a core. This comes before any library is imported, and child processes inherit it.
os.environ.update(dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1"))
# So that sets of names come in the same order in every run's workers.
os.environ.setdefault("PYTHONHASHSEED", "0")
