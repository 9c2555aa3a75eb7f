"""The steps of training, with their checkpoints and validations."""

import copy
import time
from collections.abc import Iterator
from functools import partial
from itertools import islice
from math import cos, pi
from pathlib import Path
from typing import Any

import numpy as np
import torch

from retrieval.base.errors import RetrievalError
from retrieval.base.files import replacing
from retrieval.base.progress import duration, log, progress_bar
from retrieval.base.streams import batches, map_ahead
from retrieval.embedding.networks import Network
from retrieval.training.backbone.batches import Batches
from retrieval.training.backbone.learner import Learner
from retrieval.training.backbone.objectives import TaxonomyObjective, Triplet
from retrieval.training.backbone.photos import TrainingPhotos
from retrieval.training.backbone.processes import gathered
from retrieval.training.backbone.record import TrainingReport, Validation
from retrieval.training.backbone.validation import Validator

CHECKPOINT = "checkpoint.pt"
CHECKPOINT_SECONDS = 60.0
_WORK_BETWEEN_PAUSES = 15  # times the cost of a checkpoint or a validation
_MOST_VALIDATIONS = 20
_WARM_UP_SHARE = 0.1
_TRIAL_STEPS = 3


def rate_share(step: int, steps: int) -> float:
    """A straight rise, and then half a cosine."""
    return min((step + 1) / (_WARM_UP_SHARE * steps), 1) * (1 + cos(pi * step / steps)) / 2


class Loop:
    def __init__(
        self, network: Network, photos: TrainingPhotos, report: TrainingReport, folder: Path, accelerator: Any
    ) -> None:
        self._report, self._settings, self._folder, self._accelerator = report, report.settings, folder, accelerator
        settings, width = report.settings, network.model.dimensions
        self._own_size = settings.batch_size // accelerator.num_processes
        self._batches = Batches(photos, settings)
        self._validator = Validator(photos, network.model, accelerator, self._own_size)
        torch.manual_seed(settings.seed)
        objective = Triplet(width) if settings.objective == "triplet" else TaxonomyObjective(width, report.taxa)
        self.learner = Learner(network, settings.blocks, objective, partial(gathered, accelerator))
        self.learner.to(accelerator.device)
        self._optimiser = self.learner.optimiser(settings.learning_rate)
        self._rates = [group["lr"] for group in self._optimiser.param_groups]
        self._step = 0
        self._losses: list[float] = []  # since the last validation
        if (folder / CHECKPOINT).exists():
            self._resume()
        self._shared, self._optimiser = accelerator.prepare(self.learner, self._optimiser)
        self._next_checkpoint = time.monotonic() + CHECKPOINT_SECONDS

    def run(self) -> None:
        steps = self._settings.steps
        if self._step == steps:
            return
        work_between = _WORK_BETWEEN_PAUSES * self._validator.images // self._settings.batch_size
        between = max(work_between, steps // _MOST_VALIDATIONS, 1)
        validated_at = {step for step in (*range(0, steps, between), steps) if step > self._step or not self._step}
        log.info("This will take about %s.", duration(self._forecast(len(validated_at))))
        if not self._step:
            self._validate()
        with progress_bar(steps - self._step, "Training", "steps") as bar:
            for pixels, labels in self._own_batches():
                self._take_step(pixels, labels)
                bar.update()
                if self._step in validated_at:
                    self._validate()
                if self._step == steps or time.monotonic() >= self._next_checkpoint:
                    self._save()

    def _forecast(self, validations: int) -> float:
        """In seconds, from trial steps that leave no trace. The first only warms caches and chooses kernels."""
        settings, state = self._settings, copy.deepcopy(self.learner.changing_state())
        times = [time.monotonic()]
        self._shared.train()
        for pixels, labels in islice(self._own_batches(), _TRIAL_STEPS):
            self._shared(pixels, labels).backward()
            times.append(time.monotonic())
        self.learner.zero_grad()
        self.learner.load_state_dict(state, strict=False)
        steps = settings.steps - self._step + validations * self._validator.images / settings.batch_size
        return steps * float(np.mean(np.diff(times)[1 - _TRIAL_STEPS :]))

    def _own_batches(self) -> Iterator[tuple[Any, Any]]:
        accelerator = self._accelerator
        process_share = slice(accelerator.process_index, None, accelerator.num_processes)
        shown = (
            batch_item
            for step in range(self._step, self._settings.steps)
            for batch_item in self._batches(step)[process_share]
        )
        for batch in batches(map_ahead(self._batches.image, shown, 2 * self._own_size), self._own_size):
            pixels, labels = (torch.from_numpy(np.stack(parts)) for parts in zip(*batch, strict=True))
            yield pixels.to(accelerator.device), labels.to(accelerator.device)

    def _take_step(self, pixels: Any, labels: Any) -> None:
        torch.manual_seed(int(np.random.default_rng([self._settings.seed, self._step]).integers(1 << 62)))
        for group, rate in zip(self._optimiser.param_groups, self._rates, strict=True):
            group["lr"] = rate * rate_share(self._step, self._settings.steps)
        self._shared.train()
        loss = self._shared(pixels, labels)
        if not loss.isfinite():
            raise RetrievalError(
                f"The loss is no longer a number at step {self._step + 1:,}. Train into another --out, with a lower "
                "--learning-rate or with --precision fp32."
            )
        self._accelerator.backward(loss)
        self._optimiser.step()
        self._optimiser.zero_grad()
        self._losses.append(loss.item())
        self._step += 1

    def _validate(self) -> None:
        top_1 = self._validator(self.learner, is_trained=self._step > 0)
        loss = float(np.mean(self._losses)) if self._losses else None
        earlier = [entry for entry in self._report.history if entry.step < self._step]
        self._report.history, self._losses = [*earlier, Validation(step=self._step, loss=loss, top_1=top_1)], []
        if self._accelerator.is_main_process:
            self._report.write(self._folder)
        if top_1 is not None:
            log.info("Step %d: top-1 %.3f on the validation photos.", self._step, top_1)

    def _save(self) -> None:
        """Every process holds the same state, so the first one writes it."""
        start, scaler = time.monotonic(), self._accelerator.scaler
        if self._accelerator.is_main_process:
            state = {
                "step": self._step,
                "losses": self._losses,
                "learner": self.learner.changing_state(),
                "optimiser": self._optimiser.state_dict(),
                "scaler": scaler.state_dict() if scaler else None,
            }
            with replacing(self._folder / CHECKPOINT) as path, path.open("wb") as file:
                torch.save(state, file)
        now = time.monotonic()
        self._next_checkpoint = now + max(CHECKPOINT_SECONDS, _WORK_BETWEEN_PAUSES * (now - start))

    def _resume(self) -> None:
        path, scaler = self._folder / CHECKPOINT, self._accelerator.scaler
        try:
            state = torch.load(path, map_location="cpu", weights_only=True)
            self.learner.load_state_dict(self.learner.state_dict() | state["learner"])
            self._optimiser.load_state_dict(state["optimiser"])
        except Exception as error:  # torch has no one error type for a damaged file
            raise RetrievalError(f"{path} is damaged. Delete it to train from the start.") from error
        if scaler and state["scaler"]:
            scaler.load_state_dict(state["scaler"])
        self._step, self._losses = state["step"], state["losses"]
        log.info("Going on from step %d of %d.", self._step, self._settings.steps)
