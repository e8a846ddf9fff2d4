"""The device that trains, the processes that share the work, and how to get the best from them."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
import torch.distributed as dist

from aslant.detection.runtime import check_device_name
from aslant.errors import OptionError

Value = TypeVar("Value")
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_PATIENCE = timedelta(hours=6)  # the others wait while the first process validates


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    rank: int = 0
    processes: int = 1
    host_group: Any = None  # for values on the host, which NCCL cannot carry

    @property
    def on_gpu(self) -> bool:
        return self.device.type == "cuda"

    @property
    def leads(self) -> bool:
        return self.rank == 0

    @property
    def dtype(self) -> torch.dtype:
        """bfloat16 where it is native; emulated, it is slower than float32."""
        if self.on_gpu:
            native = torch.cuda.is_bf16_supported(including_emulation=False)
        else:
            native = torch.cpu.get_capabilities().get("avx512_bf16", False)
        return torch.bfloat16 if native else torch.float32

    @property
    def memory(self) -> float:
        """Bytes of the host's memory that this process may count on."""
        import psutil

        return psutil.virtual_memory().available / int(os.environ.get("LOCAL_WORLD_SIZE", 1))

    @property
    def gpu_memory(self) -> float:
        """Free bytes; 0 without a GPU."""
        return torch.cuda.mem_get_info()[0] if self.on_gpu else 0

    def agreed(self, value: Value) -> Value:
        """The first process's value."""
        return self.gathered(value)[0]

    def gathered(self, value: Value) -> list[Value]:
        values = [value] * self.processes
        if self.processes > 1:
            dist.all_gather_object(values, value, self.host_group)
        return values

    def __str__(self) -> str:
        name = f"the CPU (threads: {torch.get_num_threads()})"
        name = torch.cuda.get_device_name(self.device) if self.on_gpu else name
        others = f", in each of {self.processes} processes" * (self.processes > 1)
        return f"{name} in {str(self.dtype).removeprefix('torch.')}{others}"


@contextmanager
def open_hardware(name: str) -> Iterator[Hardware]:
    """`name` is auto, cpu, cuda or cuda:N. Under torchrun, this joins the other processes."""
    device = _device(name)
    _keep_freed_memory()
    # Gradients shrink into denormals as a run goes on, and each costs a hundred cycles. Threads
    # inherit this setting, so it comes before torch starts any.
    torch.set_flush_denormal(True)
    joins = int(os.environ.get("WORLD_SIZE", 1)) > 1 and not dist.is_initialized()
    try:
        if device.type == "cuda":
            torch.cuda.set_device(device)
        if joins:
            dist.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=_PATIENCE)
        with torch.backends.cudnn.flags(enabled=True, benchmark=True):
            if dist.is_available() and dist.is_initialized():
                hosts = dist.new_group(backend="gloo", timeout=_PATIENCE)
                yield Hardware(device, dist.get_rank(), dist.get_world_size(), hosts)
            else:
                yield Hardware(device)
    finally:
        torch.set_flush_denormal(False)
        if joins and dist.is_initialized():
            dist.destroy_process_group()


def _device(name: str) -> torch.device:
    check_device_name(name)
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    index = int(name.partition(":")[2] or os.environ.get("LOCAL_RANK", "0"))
    if index >= torch.cuda.device_count():
        raise OptionError(f"cannot train on cuda:{index}: torch finds no such GPU")
    return torch.device("cuda", index)


def _keep_freed_memory() -> None:
    """glibc hands large tensors back to the kernel, and faulting them in again slows each step."""
    if platform.libc_ver()[0] == "glibc":
        for threshold in (_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(threshold, 1 << 30)
