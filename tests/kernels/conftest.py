import pytest

from slimlite.kernels import native
from slimlite.kernels.tuned import TunedBackend

# Thread counts differ so that the variants also cover the serial path and an uneven split.
NATIVE_THREADS = {"avx512": 2, "avx2": 3, "baseline": 1}


def make_native(instruction_set):
    try:
        supported = native.instruction_sets()
    except ImportError:
        pytest.skip("the C extension is not built")
    if instruction_set not in supported:
        pytest.skip(f"this CPU lacks {instruction_set}")
    from slimlite.kernels.native.backend import NativeBackend

    return NativeBackend(NATIVE_THREADS[instruction_set], instruction_set)


@pytest.fixture(scope="session", params=native.INSTRUCTION_SETS)
def native_backend(request):
    """Each variant of the C kernels that this CPU runs."""
    return make_native(request.param)


@pytest.fixture(scope="session", params=["numpy1", "numpy3", *native.INSTRUCTION_SETS])
def backend(request):
    """Each backend that overrides the plain kernels."""
    if request.param.startswith("numpy"):
        return TunedBackend(int(request.param.removeprefix("numpy")))
    return make_native(request.param)
