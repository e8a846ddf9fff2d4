"""One step of training: forward, loss, backward, the optimisers and the running average."""

from collections.abc import Callable
from copy import deepcopy

import torch
from torch import Tensor, nn

from aslant.models.detector import Detector
from aslant.models.storage import floats_of, is_sound
from aslant.training.batches import Targets
from aslant.training.hardware import Hardware
from aslant.training.loss import Loss
from aslant.training.optimisers import Optimisers, freeze_all_but_box_head, rate_share
from aslant.training.recipe import Recipe
from aslant.training.rounding import round_as_int8

Step = Callable[[Tensor, Tensor], Tensor]
_AVERAGED_SHARE, _MOST_AVERAGED = 0.03, 2000  # the average spans this share of the steps so far
_EAGER_STEPS = 3  # before a capture: cuDNN picks its kernels, and optimisers make their state


class Learner:
    def __init__(self, detector: Detector, loss: Loss, recipe: Recipe, hardware: Hardware) -> None:
        self._recipe, self._hardware, self._loss = recipe, hardware, loss.to(hardware.device)
        detector.to(hardware.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.average = deepcopy(detector).eval().requires_grad_(False)
        self._network = detector.network.train().requires_grad_(True)
        if recipe.schedule.head_only:
            freeze_all_but_box_head(self._network)
        if recipe.schedule.quantised:
            round_as_int8(self._network)
        self._optimisers = Optimisers(self._network, recipe.schedule, hardware)
        self._forward: nn.Module = self._network
        self._step: Step = self._eager_step
        if hardware.processes > 1:
            self._forward = nn.parallel.DistributedDataParallel(
                self._network,
                broadcast_buffers=False,
                find_unused_parameters=recipe.design.from_timm,
            )
        elif hardware.on_gpu:
            self._step = _Replayed(self._eager_step)
        self._live = list(floats_of(self._network).values())
        self._averaged = list(floats_of(self.average.network).values())

    def learn(self, images: Tensor, table: Tensor, step: int, progress: float) -> Tensor:
        """Returns the parts of the loss, on the device."""
        self._optimisers.set_share(rate_share(self._recipe.schedule, step, progress))
        if warmup := self._recipe.objective.angle_warmup:
            self._loss.angle_share.fill_(min(1, progress / warmup))
        parts = self._step(images, table)
        span = min(1 + _AVERAGED_SHARE * step, _MOST_AVERAGED)
        torch._foreach_lerp_(self._averaged, self._live, 1 / span)
        return parts

    def _eager_step(self, images: Tensor, table: Tensor) -> Tensor:
        self._network.zero_grad()
        kind, dtype = self._hardware.device.type, self._hardware.dtype
        with torch.autocast(kind, torch.bfloat16, dtype != torch.float32, cache_enabled=False):
            stages = self._forward(images)
        parts = self._loss(stages, Targets.of(table))
        parts.sum().backward()
        nn.utils.clip_grad_norm_(self._optimisers.weights, self._recipe.schedule.clip, foreach=True)
        self._optimisers.step()
        return parts.detach()

    def is_finite(self) -> bool:
        return is_sound(self._network)

    def state(self) -> dict[str, Tensor]:
        parts = {
            "live": self._network.state_dict(),
            "average": self.average.network.state_dict(),
            "optimisers": self._optimisers.state(),
        }
        return {f"{part}/{k}": v for part, values in parts.items() for k, v in values.items()}

    def restore(self, state: dict[str, Tensor]) -> None:
        def part(name: str) -> dict[str, Tensor]:
            return {k.partition("/")[2]: v for k, v in state.items() if k.startswith(name)}

        self._network.load_state_dict(part("live/"))
        self.average.network.load_state_dict(part("average/"))
        self._optimisers.restore(part("optimisers/"))


class _Replayed:
    """Runs a step as one CUDA graph, captured once for each shape of its inputs."""

    def __init__(self, step: Step) -> None:
        self._step, self._stream = step, torch.cuda.Stream()
        self._pool = torch.cuda.graph_pool_handle()  # no two graphs run at once, so they share it
        self._eager_runs: dict[object, int] = {}
        self._graphs: dict[object, tuple[torch.cuda.CUDAGraph, Tensor, Tensor, Tensor]] = {}

    def __call__(self, images: Tensor, table: Tensor) -> Tensor:
        shapes = images.shape, table.shape
        if (runs := self._eager_runs.get(shapes, 0)) < _EAGER_STEPS:
            self._eager_runs[shapes] = runs + 1
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                parts = self._step(images, table)
            torch.cuda.current_stream().wait_stream(self._stream)
            return parts
        if shapes not in self._graphs:
            graph, inputs = torch.cuda.CUDAGraph(), (images.clone(), table.clone())
            # The thread that stages batches pins memory meanwhile, which "global" would forbid.
            with torch.cuda.graph(graph, self._pool, self._stream, "thread_local"):
                self._graphs[shapes] = graph, *inputs, self._step(*inputs)
        graph, fixed_images, fixed_table, parts = self._graphs[shapes]
        fixed_images.copy_(images)
        fixed_table.copy_(table)
        graph.replay()
        return parts.clone()
