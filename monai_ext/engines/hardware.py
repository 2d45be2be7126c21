"""Choosing the device and the precision and whether to compile, and joining the processes that torchrun started."""

import atexit
import gc
import os
import shutil
from datetime import timedelta

import torch
import torch.distributed as dist
from torch.utils._triton import has_triton

from monai_ext.errors import InputError

LONG_RUN_STEPS = 5000


def pick_device(name: str | torch.device | None = "auto") -> torch.device:
    """`auto` is CUDA where there is a card, and under torchrun this process's own."""
    if name in (None, "auto"):
        name = f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(str(name))
        torch.empty(1, device=device)
    except RuntimeError, AssertionError, ImportError:
        device = None
    if device is None or device.type not in ("cpu", "cuda"):
        raise InputError(f"device {name!r} is not available here; use auto, cpu, or cuda:N on a machine with a card")
    return device


def autocast(device: torch.device, precision: str) -> torch.autocast:
    """A context for `float32`, `bfloat16` or `auto`, which is bfloat16 where the hardware has it."""
    if precision not in ("auto", "float32", "bfloat16"):
        raise InputError(f"unknown precision {precision!r}: choose from auto, float32, bfloat16")
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, torch.bfloat16, precision == "bfloat16" or (precision == "auto" and native))


def wants_compile(setting: bool | str, device: torch.device, steps: int) -> bool:
    """`auto` compiles a long run on a card, if the Triton and C compilers that this needs are installed."""
    if setting == "auto":
        return device.type == "cuda" and steps >= LONG_RUN_STEPS and has_triton() and bool(shutil.which("gcc"))
    if setting not in (True, False):
        raise InputError(f"unknown compile setting {setting!r}: choose from auto, true, false")
    return bool(setting)


def join_processes(device: torch.device) -> tuple[int, int]:
    """This process's rank and the number of processes, (0, 1) outside torchrun."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        return 0, 1
    if not dist.is_initialized():
        if device.type == "cuda":
            torch.cuda.set_device(device)
        # One share of a cohort may end days after another. torchrun stops them all if one dies.
        dist.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=timedelta(days=14))
        atexit.register(_leave_processes)
    return dist.get_rank(), dist.get_world_size()


def _leave_processes() -> None:
    """End the group's threads, as one that outlives the interpreter can abort the process."""
    gc.collect()  # They run for as long as anything refers to the group.
    if dist.is_initialized():
        dist.destroy_process_group()


def gather(items: list) -> list:
    """Every process's items in one list, by rank."""
    if not dist.is_initialized():
        return items
    lists: list = [None] * dist.get_world_size()
    dist.all_gather_object(lists, items)
    return [item for part in lists for item in part]
