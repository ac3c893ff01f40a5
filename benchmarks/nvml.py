"""A second reader of NVML, which shares no code with berth's."""

import contextlib
import ctypes
import os
import threading
import time
from collections.abc import Iterator

MEMORY_CLOCK = 2


class Gpu:
    def __init__(self, uuid: str) -> None:
        self._nvml = ctypes.CDLL(os.environ.get("BERTH_NVML_LIBRARY", "libnvidia-ml.so.1"))
        self._handle = ctypes.c_void_p()
        self._nvml.nvmlInit_v2()
        if self._nvml.nvmlDeviceGetHandleByUUID(uuid.encode(), ctypes.byref(self._handle)) != 0:
            raise RuntimeError(f"NVML does not know {uuid}")

    def _ask(self, function: str, *arguments: int) -> int:
        """0 if it has no answer."""
        answer = ctypes.c_uint(0)
        if hasattr(self._nvml, function):
            getattr(self._nvml, function)(self._handle, *arguments, ctypes.byref(answer))
        return answer.value

    def can_be_shared(self) -> bool:
        return self._ask("nvmlDeviceGetComputeMode") == 0

    def generation(self) -> int:
        """The major number of its compute capability."""
        major, minor = ctypes.c_int(0), ctypes.c_int(0)
        self._nvml.nvmlDeviceGetCudaComputeCapability(
            self._handle, ctypes.byref(major), ctypes.byref(minor)
        )
        return major.value

    def rated_bytes_per_second(self) -> float:
        megahertz = self._ask("nvmlDeviceGetMaxClockInfo", MEMORY_CLOCK)
        return self._ask("nvmlDeviceGetMemoryBusWidth") / 8 * 2 * megahertz * 1e6

    @contextlib.contextmanager
    def power_sampled(self) -> Iterator[list[tuple[float, float]]]:
        """Times and watts, for as long as the block lasts."""
        samples: list[tuple[float, float]] = []
        has_ended = threading.Event()

        def sample() -> None:
            while not has_ended.wait(0.02):
                samples.append((time.time(), self._ask("nvmlDeviceGetPowerUsage") / 1000))

        thread = threading.Thread(target=sample)
        thread.start()
        try:
            yield samples
        finally:
            has_ended.set()
            thread.join()
