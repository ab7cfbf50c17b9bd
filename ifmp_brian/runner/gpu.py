"""Ask the CUDA driver which GPU this machine has."""

import ctypes
import functools
import subprocess
import sys

_MAJOR, _MINOR = 75, 76  # CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_* in cuda.h


@functools.cache
def gpu_architecture() -> str:
    """The first visible GPU's architecture, such as "sm_80"."""
    # In a process of its own: once the driver has started, no forked child can use it.
    probe = subprocess.run([sys.executable, "-I", "-S", __file__], capture_output=True, text=True, check=False)
    if probe.returncode:
        raise RuntimeError(
            "no CUDA GPU was found on this machine: use the cpp back end, or export a CUDA project to run elsewhere"
        )
    return probe.stdout.strip()


if __name__ == "__main__":
    driver, device, major, minor = ctypes.CDLL("libcuda.so.1"), ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
    status = (
        driver.cuInit(0)
        or driver.cuDeviceGet(ctypes.byref(device), 0)
        or driver.cuDeviceGetAttribute(ctypes.byref(major), _MAJOR, device)
        or driver.cuDeviceGetAttribute(ctypes.byref(minor), _MINOR, device)
    )
    print(f"sm_{major.value}{minor.value}")
    sys.exit(status != 0)
