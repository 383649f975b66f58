import pytest
from notebook_support import Kernel, installed_kernel


@pytest.fixture(params=[pytest.param("3.11", marks=pytest.mark.slow), "3.13"])
def version(request):
    return request.param


@pytest.fixture
def ipython(libraries):
    """An interpreter that has IPython, ipykernel and the rest of Jupyter."""
    return str(libraries / "bin" / "python")


@pytest.fixture
def kernel(tmp_path, ipython):
    with installed_kernel(tmp_path, ipython) as env, Kernel(tmp_path, env) as kernel:
        yield kernel
