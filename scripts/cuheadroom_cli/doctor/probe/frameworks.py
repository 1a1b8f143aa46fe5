"""Lets a framework load NVIDIA's libraries in its own way, which changes with each release.

None is asked to make a context. To add one, write a function that imports it, and list it in ALL.
"""

from __future__ import annotations

import contextlib
import importlib
import os
import pkgutil
from collections.abc import Iterator
from types import ModuleType
from typing import Callable, NamedTuple

from . import families, libraries, loader
from .facts import Failed, tell

# JAX and TensorFlow share the code that opens these by name when they are first used.
XLA_OPENS = ("cudart", "cublasLt", "cublas", "cusparse", "cusolver", "cufft", "cudnn")


def reason(error: BaseException) -> str:
    """The loader's own words, if the framework has wrapped them in some of its own."""
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, (OSError, Failed)) or getattr(cause, "path", None):
            return str(cause)
        cause = cause.__cause__ or cause.__context__
    return f"{type(error).__name__}: {' '.join(str(error).split())}"


@contextlib.contextmanager
def telling_failure() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # it is someone else's code, and may raise anything
        tell(failure=reason(error))


def file_in(package: ModuleType, name: str) -> str | None:
    path = os.path.join(os.path.dirname(package.__file__ or ""), name)
    return path if os.path.isfile(path) else None


def opened_by_xla(caller: str, cuda: int, cudnn: str = "") -> dict[str, str]:
    """What the library at `caller` would dlopen at first use. A bare name may not be found."""
    opener, chosen = loader.load(caller), {}
    for stem in XLA_OPENS:
        names = families.BY_STEM[stem].sonames(cuda)
        if stem == "cudnn" and cudnn:
            names = [f"libcudnn.so.{cudnn}"]
        likeliest = names[min(len(names) - 1, 1)]  # in a list, the first is not released yet
        found = (loader.as_opened_by(opener, name) for name in names)
        chosen[stem] = next(filter(None, found), likeliest)
    return chosen


def start_torch() -> dict[str, str]:
    linalg = file_in(importlib.import_module("torch"), "lib/libtorch_cuda_linalg.so")
    if linalg:  # it loads this at first use
        loader.load(linalg)
    return {}


def start_cupy() -> dict[str, str]:
    lazy = ["cublas", "cufft", "curand", "cusolver", "cusparse", "nvrtc"]
    __import__("cupy.cuda", fromlist=lazy).nvrtc.getVersion()
    return {}


def start_jax() -> dict[str, str]:
    plugins = importlib.import_module("jax_plugins")
    for _, name, _ in pkgutil.iter_modules(plugins.__path__):
        cuda = name.partition("xla_cuda")[2]
        if cuda.isdigit():
            plugin = importlib.import_module(f"jax_plugins.{name}")
            with telling_failure():  # its message for a library that did not load is vague
                plugin.initialize()
            xla = file_in(plugin, "xla_cuda_plugin.so")
            return opened_by_xla(xla, int(cuda)) if xla else {}
    return {}


def start_tensorflow() -> dict[str, str]:
    tensorflow = importlib.import_module("tensorflow")
    build = tensorflow.sysconfig.get_build_info()
    xla = file_in(tensorflow, "libtensorflow_framework.so.2")
    if not (xla and build.get("is_cuda_build")):
        return {}
    cuda, cudnn = (str(build[f"{n}_version"]).split(".")[0] for n in ("cuda", "cudnn"))
    return opened_by_xla(xla, int(cuda), cudnn)


class Framework(NamedTuple):
    package: str
    start: Callable[[], dict[str, str]]  # returns what it would load later, by stem


ALL = {
    "PyTorch": Framework("torch", start_torch),
    "CuPy": Framework("cupy", start_cupy),
    "JAX": Framework("jax_plugins", start_jax),
    "TensorFlow": Framework("tensorflow", start_tensorflow),
}


def check(name: str) -> None:
    later = {}
    with telling_failure():
        later = ALL[name].start()
    for family in families.ALL:
        loaded = [
            path
            for path in loader.mapped()
            if families.of_file(path) == family and not families.is_part(path)
        ]
        chosen = later.get(family.stem) or next(iter(loaded), None)
        if chosen:
            libraries.check(chosen)
