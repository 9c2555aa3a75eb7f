import os

# Each test process has a core. This comes before any library is imported, and child processes inherit it.
os.environ.update({f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA")})
# Should a library start more threads all the same, they don't spin while another process has their core.
os.environ["OMP_WAIT_POLICY"] = "PASSIVE"
# Or each process that a test starts would compile the whole package again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# So that sets of names come in the same order in every run's workers.
os.environ.setdefault("PYTHONHASHSEED", "0")
