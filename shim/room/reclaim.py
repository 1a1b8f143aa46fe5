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


def pack(in_use: int, size: int, most_in_use: int = 0) -> int:
    """A cache's figures as one integer: see unpack() in python.c."""
    figures = (in_use, max(size - in_use, 0), most_in_use)
    mebibytes = (min((figure + (1 << 19)) >> 20, (1 << 21) - 1) for figure in figures)
    return sum(figure << 21 * i for i, figure in enumerate(mebibytes))


def measure_pytorch() -> int:
    """PyTorch's figures for the current card. Raises if it has not started CUDA."""
    stats = sys.modules["torch.cuda"].memory_stats_as_nested_dict()
    in_use, size = stats["allocated_bytes"]["all"], stats["reserved_bytes"]["all"]
    return pack(in_use["current"], size["current"], in_use["peak"])


def measure_cupy() -> int:
    """The figures of CuPy's default pool on the current card. Raises if there is no CuPy."""
    pool = sys.modules["cupy.cuda"] and sys.modules["cupy"].get_default_memory_pool()
    return pack(pool.used_bytes(), pool.total_bytes())
