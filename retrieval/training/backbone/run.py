"""One run of `train backbone`, from an index to a folder that `--model` takes."""

import hashlib
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import torch

from retrieval.base.errors import RetrievalError, list_skipped
from retrieval.base.files import PARTIAL, remove_abandoned
from retrieval.base.progress import log
from retrieval.embedding.model_files import CONFIG, RECORD
from retrieval.embedding.networks import Network, reload_network
from retrieval.embedding.trained import write_trained
from retrieval.index.snapshot import Snapshot
from retrieval.training.backbone.defaults import settings_for
from retrieval.training.backbone.learner import blocks_of
from retrieval.training.backbone.loop import CHECKPOINT, Loop
from retrieval.training.backbone.photos import COPIES, TABLE, TrainingPhotos, gather_photos
from retrieval.training.backbone.processes import in_first_process, quiet_but_for_first, start_accelerator
from retrieval.training.backbone.record import TrainedTaxon, TrainingReport
from retrieval.training.backbone.settings import Request

_LOCK = "training.lock"
_WORKING_FILES = (CHECKPOINT, TABLE, COPIES)


def train_backbone(
    snapshot: Snapshot, out: Path, request: Request, device: str, precision: str
) -> TrainingReport | None:
    """Only the snapshot is read, so the index may change meanwhile. The first process alone gets the report."""
    accelerator = start_accelerator(device, precision)
    with ExitStack() as held:
        held.enter_context(quiet_but_for_first(accelerator))
        report = in_first_process(accelerator, lambda: _claim(out, snapshot, request, held))
        if report and (out / CONFIG).exists():
            log.info("%s is already trained.", out)
        else:
            report = _train(snapshot, out, request, report, accelerator)
    if not accelerator.is_main_process:
        return None
    for name in (*_WORKING_FILES, _LOCK):
        (out / name).unlink(missing_ok=True)
    return report


def _train(
    snapshot: Snapshot, out: Path, request: Request, earlier: TrainingReport | None, accelerator: Any
) -> TrainingReport:
    batch_size = earlier.settings.batch_size if earlier else request.batch_size
    if batch_size and batch_size % accelerator.num_processes:
        raise RetrievalError(f"{accelerator.num_processes} processes can't share a batch of {batch_size} equally.")
    network = reload_network(snapshot.manifest.model)
    network.module.reset_classifier(0)  # it would no longer fit the vectors
    report = earlier or in_first_process(accelerator, lambda: _begin(out, snapshot, request, network, accelerator))
    _announce(report, network, accelerator)
    with TrainingPhotos(out) as photos:
        try:
            loop = Loop(network, photos, report, out, accelerator)
            loop.run()
        except torch.OutOfMemoryError as error:
            raise RetrievalError("The GPU's memory is full. Give a smaller --batch-size, or fewer --blocks.") from error
    in_first_process(accelerator, lambda: _export(out, network, loop))
    return report


def _claim(out: Path, snapshot: Snapshot, request: Request, held: ExitStack) -> TrainingReport | None:
    """Lock the folder, and return the run in it that this one repeats. A model is never replaced."""
    if sum(species.photos > 0 and not species.background for species in snapshot.species) < 2:
        raise RetrievalError("Training needs reference photos of at least two species.")
    if out.exists() and not (out / RECORD).is_file() and (out.is_file() or not all(map(_is_ours, out.iterdir()))):
        raise RetrievalError(f"{out} already holds something else. Give a new folder as --out.")
    earlier = TrainingReport.read(out) if (out / RECORD).is_file() else None
    is_finished = (out / CONFIG).exists()
    if not is_finished:
        out.mkdir(parents=True, exist_ok=True)
        try:
            held.enter_context(filelock.FileLock(out / _LOCK, timeout=0))
        except filelock.Timeout:
            raise RetrievalError(f"Another process is training into {out}.") from None
        remove_abandoned(out)
    if earlier is None or not (is_finished or (out / CHECKPOINT).exists()):
        return None
    if earlier.base_fingerprint != snapshot.manifest.model.fingerprint:
        raise RetrievalError(f"{out} holds the training of another model, {earlier.base_model}. Use another --out.")
    if options := request.departures(earlier.settings):
        raise RetrievalError(f"{out} holds a run with {' '.join(options)}. Give the same options, or another --out.")
    if earlier.references != _digest(snapshot):
        if is_finished:
            raise RetrievalError(f"{out} holds a model trained on other references. Use another --out.")
        log.info("The index has changed since this run began. It goes on with the references that it had.")
    return earlier


def _is_ours(path: Path) -> bool:
    """What a run writes before its record."""
    return path.name in (TABLE, COPIES, _LOCK) or path.name.endswith(PARTIAL)


def _digest(snapshot: Snapshot) -> str:
    total = np.concatenate([segment.hashes() for segment in snapshot.segments()]).sum(axis=0)
    names = [
        (species.name, species.genus, species.family, species.photos) for species in snapshot.species if species.photos
    ]
    return hashlib.sha256(total.tobytes() + repr(names).encode()).hexdigest()[:16]


def _begin(out: Path, snapshot: Snapshot, request: Request, network: Network, accelerator: Any) -> TrainingReport:
    skipped = gather_photos(snapshot, out, network.model.image_size, request.seed)
    photos = TrainingPhotos(out)
    species = [snapshot.species[code] for code in photos.codes.tolist()]
    if sum(not known.background for known in species) < 2:
        raise RetrievalError(
            f"Training needs the photos of at least two species, and {len(skipped):,} can't be read. If they were "
            f"moved, run `retrieval add` on their new place.\n{list_skipped(skipped)}"
        )
    if skipped:
        log.warning("%d references are left out, because their photos can't be read.", len(skipped))
    report = TrainingReport(
        base_model=network.model.name,
        base_fingerprint=network.model.fingerprint,
        references=_digest(snapshot),
        settings=settings_for(request, network, np.bincount(photos.labels[~photos.is_held_out]), accelerator),
        photos=int((~photos.is_held_out).sum()),
        validation_photos=int(photos.is_held_out.sum()),
        skipped=skipped,
        taxa=[TrainedTaxon.model_validate(known, from_attributes=True) for known in species],
    )
    report.write(out)
    return report


def _announce(report: TrainingReport, network: Network, accelerator: Any) -> None:
    settings, blocks = report.settings, len(blocks_of(network.module))
    part = "all" if settings.blocks >= blocks else f"the last {settings.blocks} of {blocks}"
    log.info(
        "Training %s blocks of %s on %s, for %d steps of %d images.",
        *(part, network.model.name, accelerator.device.type, settings.steps, settings.batch_size),
    )


def _export(out: Path, network: Network, loop: Loop) -> None:
    learner = loop.learner.cpu().eval().requires_grad_(False)
    heads = learner.objective.export(network.module)
    write_trained(out, network.module, network.model, heads)
