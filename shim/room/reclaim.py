"""What the library runs in the job's own interpreter. The build embeds this file.

Each function runs on a thread of the library's, with the card in question current. An exception is
dropped in silence. Use only modules that the job has imported: even a `__future__` statement would
import one.
"""

import sys


def watch(at_exit: object, in_child: object) -> None:
    """Lets the library hear of the end and of forks. It is called once, before any other."""
    sys.modules["atexit"].register(at_exit)
    sys.modules["posix"].register_at_fork(after_in_child=in_child)


def empty_pytorch() -> bool:
    """Empties PyTorch's cache on every card. False if PyTorch has not started CUDA."""
    cuda = sys.modules.get("torch.cuda")
    if cuda is None or not cuda.is_initialized():
        return False
    cuda.empty_cache()
    return True


def empty_cupy() -> bool:
    """Empties CuPy's default pool on the current card. False if there is no CuPy."""
    # The package alone may be a lazy importer's stand-in, which a touch would load.
    if "cupy.cuda" not in sys.modules:
        return False
    sys.modules["cupy"].get_default_memory_pool().free_all_blocks()
    return True
