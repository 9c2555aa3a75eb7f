"""Embedding with Ray Data. Workers write segments into the index's folder; only the driver commits."""

import logging
import os
import pickle
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import pyarrow as pa

from retrieval.base.errors import RetrievalError
from retrieval.base.progress import progress_bar
from retrieval.base.streams import batches, cores
from retrieval.building.attempts import embed_attempt
from retrieval.building.update import IndexUpdate
from retrieval.building.workers import size_workers
from retrieval.embedding.embedder import Embedder
from retrieval.embedding.model import Model
from retrieval.index.catalogue import CATALOGUE
from retrieval.index.segments import Segment, write_segment
from retrieval.references.embed import Row, as_rows

_INPUTS = CATALOGUE.remove(CATALOGUE.get_field_index("hash"))
_ATTEMPTS_FOLDER = "ray-attempts.partial"
_TASK_ROWS = {"cpu": 256, "cuda": 16_384}  # a few minutes' work at most


class SegmentWorker:
    def __init__(self, root: Path, model: Model, device: str, precision: str) -> None:
        self._root = root
        self._embedder = Embedder(model, device, precision)

    def __call__(self, inputs: pa.Table) -> pa.Table:
        outcome: Any
        try:
            if not self._root.is_dir():
                raise RetrievalError(f"A Ray worker can't see {self._root}. Put the index on a shared disk.")
            parts = list(embed_attempt(inputs.to_pylist(), self._embedder, self._root / _ATTEMPTS_FOLDER))
            written = write_segment(self._root, as_rows(parts)) if any(part.rows for part in parts) else None
            outcome = len(inputs), written, [item for part in parts for item in part.skipped]
        except (RetrievalError, OSError) as error:
            outcome = error  # raised by the driver, free of Ray's traceback
        return pa.table({"outcome": [pickle.dumps(outcome)]})


def checked_address(address: str) -> str:
    """The address that Ray would use, which for `auto` may come from the environment."""
    origin = ""
    if address == "auto" and (from_environment := os.environ.get("RAY_ADDRESS")):
        address, origin = from_environment, ", from RAY_ADDRESS,"
    if "://" in address:
        raise RetrievalError(
            f"{address}{origin} is no address for --ray: Ray Data does not work through the Ray Client (ray://) or the "
            "dashboard. Run this command on a node of the cluster with --ray HOST:PORT, or with --ray auto and no "
            "RAY_ADDRESS, or send it with `ray job submit`."
        )
    return address


def _start_locally(ray: Any, **options: Any) -> None:
    """Ray on this machine alone, with nothing that reaches the network."""
    with (
        patch.object(ray._private.ray_constants, "ENABLE_RAY_CLUSTER", False),
        patch.dict(os.environ, RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0"),  # loopback only, in its other processes too
    ):
        # A device that looks like a TPU would be looked up at such an address as well.
        ray.init("local", include_dashboard=False, num_cpus=cores(), resources={"TPU": 0}, **options)


def _connect(ray: Any, address: str, **options: Any) -> None:
    # Even with no dashboard, this server asks cloud metadata addresses before it reads the opt-out. Only a new
    # cluster starts one, but Ray decides for itself when an address means that.
    with patch.object(ray._private.node.Node, "start_api_server"):
        if address == "local":
            _start_locally(ray, **options)
        else:
            ray.init(address, **options)


@contextmanager
def _cluster(address: str) -> Iterator[Any]:
    address = checked_address(address)
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")  # it logs a mere caution as an error
    try:
        import ray
        import ray.data
    except ImportError:
        raise RetrievalError('--ray needs the ray extra. In the checkout, run: pip install ".[ray]"') from None
    try:
        _connect(ray, address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ValueError) as error:
        raise RetrievalError(f"No Ray cluster answers at {address}: {error}") from error
    try:
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = False
        # In order, so that the same copy of a repeated photo is kept as in a local build.
        context.execution_options.preserve_order = True
        yield ray
    except ray.exceptions.RayError as error:
        cause = str(error).strip().splitlines()[-1]
        raise RetrievalError(f"The Ray job failed: {cause}\nRun the same command to resume.") from error
    finally:
        ray.shutdown()


@contextmanager
def _notes_of_attempts(root: Path) -> Iterator[None]:
    shutil.rmtree(root / _ATTEMPTS_FOLDER, ignore_errors=True)  # those of a run that was killed
    (root / _ATTEMPTS_FOLDER).mkdir()
    try:
        yield
    finally:
        shutil.rmtree(root / _ATTEMPTS_FOLDER, ignore_errors=True)


def embed_on_ray(address: str, embedder: Embedder, update: IndexUpdate, rows: Iterable[Row], count: int) -> None:
    root = update.writer.root.resolve()
    with _notes_of_attempts(root), _cluster(address) as ray, progress_bar(count, "Embedding") as bar:
        workers = size_workers([node["Resources"] for node in ray.nodes() if node["Alive"]], embedder.wanted_device)
        task_rows = max(1, min(_TASK_ROWS[workers.device], count // (4 * workers.number)))
        restored: set[tuple[str, str]] = set()
        blocks = []
        for batch in batches(rows, task_rows):
            restored.update((row["source"], row["member"]) for row in batch if row["restores"])
            blocks.append(ray.put(pa.Table.from_pylist(batch, _INPUTS)))
        outcomes = ray.data.from_arrow_refs(blocks).map_batches(
            SegmentWorker,
            fn_constructor_args=(root, embedder.model, workers.device, embedder.precision),
            batch_size=None,
            batch_format="pyarrow",
            # One batch at a time, so that none waits behind a batch that kills its worker.
            compute=ray.data.ActorPoolStrategy(size=workers.number, max_tasks_in_flight_per_actor=1),
            num_cpus=workers.cores,
            num_gpus=1 if workers.device == "cuda" else 0,
        )
        for result in outcomes.iter_rows():
            if isinstance(outcome := pickle.loads(result["outcome"]), Exception):
                raise outcome
            inputs, written, skipped = outcome
            update.report.skipped += skipped
            if written:
                segment = Segment(root, written.entry)
                catalogue = segment.catalogue()
                places = zip(catalogue["source"].to_pylist(), catalogue["member"].to_pylist(), strict=True)
                restores = [place in restored for place in places]
                new = update.new_rows(catalogue.append_column("restores", [restores]))
                if len(new) == written.entry.rows:
                    update.writer.adopt(written)
                    update.report.added += len(new)
                else:
                    update.store(segment.rows().take(new))
                update.commit()
            bar.update(inputs)
