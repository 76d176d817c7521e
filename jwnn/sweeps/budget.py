"""How many runs go into a batch, and how many batches run at once, within a memory budget."""

from collections.abc import Callable
from numbers import Real
from typing import NamedTuple

import jax

from jwnn._support.errors import InputError, unknown
from jwnn._support.parallel import cores
from jwnn.sweeps.batches import Layout

_BATCHINGS = ("auto", "loop", "vmap")
_CPU_MEMORY = 4e9
_LOOP_SLOTS = 16  # one size, so that sweeps of any length share a program
_LOOP_SECONDS = 0.25  # a batch can be neither interrupted nor saved, so it is kept short
_PROBE_SLOTS = 8
_MOST_SLOTS = 4096


class Plan(NamedTuple):
    layout: Layout
    runs: int  # in one batch, over all of this host's devices
    threads: int


class Budget:
    """`memory` is in bytes for each accelerator, or for all the CPU's devices together."""

    def __init__(self, batching: str = "auto", memory: float | None = None) -> None:
        if batching not in _BATCHINGS:
            raise unknown("batching", batching, _BATCHINGS)
        if memory is not None and not (isinstance(memory, Real) and 0 < memory < 1e300):
            raise InputError(f"memory must be a positive number of bytes, but it is {memory!r}.")
        self._given, self._devices = memory, jax.local_device_count()
        on_cpu = jax.default_backend() == "cpu"
        self._vmap = batching == "vmap" or (batching == "auto" and not on_cpu)
        if on_cpu:
            self._memory = (memory or _CPU_MEMORY) / self._devices
            self._threads = max(1, cores() // self._devices)
        else:
            self._memory = memory or jax.local_devices()[0].memory_stats()["bytes_limit"] / 2
            self._threads = 2  # one readies a batch while the device runs the other's

    def plan(self, runs: int, seconds: float, bytes_needed: Callable[[Layout], int]) -> Plan:
        """For `runs` runs of about `seconds` each, whose batches take `bytes_needed`."""
        share = -(-runs // (self._threads * self._devices * jax.process_count()))
        layout = Layout(min(share, _PROBE_SLOTS) if self._vmap else _LOOP_SLOTS, self._vmap)
        need = bytes_needed(layout)

        def affordable() -> int:
            return max(1, int(layout.slots * self._memory / (need * self._threads)))

        if self._vmap:
            layout = layout._replace(slots=min(share, _MOST_SLOTS, affordable()))
            need = bytes_needed(layout)
        while affordable() < layout.slots:
            layout = layout._replace(slots=affordable())
            need = bytes_needed(layout)
        if self._given and need > self._memory:
            raise InputError(
                f"A single run needs memory={need * self._given / self._memory:.3g} bytes, "
                f"but it is {self._given:.3g}."
            )
        used = layout.slots if self._vmap else min(share // 4, int(_LOOP_SECONDS / seconds))
        threads = max(1, min(self._threads, int(self._memory // need)))
        return Plan(layout, self._devices * max(1, min(used, layout.slots)), threads)
