"""`doctor` imports the real frameworks, which load NVIDIA's real libraries."""

from harness import BUILD
from harness.doctoring import Diagnosis

STACK = BUILD / "frameworks"


def test_each_framework_gets_the_wheels_libraries(machine):
    host = machine()
    driver = host.directory / "driver"
    driver.mkdir()
    (driver / "libcuda.so.1").symlink_to(STACK / "lib/libcuda.so.1")
    # This CuPy does not look in wheels by itself.
    path = ":".join(map(str, [driver, *(STACK / "nvidia").glob("*/lib")]))
    words = ["--python", STACK / "venv"]
    doctor = Diagnosis(host, words=words, env={"LD_LIBRARY_PATH": path}, timeout=280)

    everyone = "PyTorch, CuPy, JAX and TensorFlow"
    doctor.expect("ok", "python", f"with {everyone}")
    for topic in "runtime", "cuBLAS", "cuBLASLt", "cuSOLVER", "cuSPARSE", "cuFFT", "nvJitLink":
        doctor.expect("ok", topic, rf"\d at \S+/nvidia/\S+, for {everyone}")
    for topic in "cuRAND", "NVRTC", "NCCL", "cuDNN":
        doctor.expect("ok", topic, r"\d at \S+/nvidia/\S+, for PyTorch")
    assert "cannot load" not in doctor.text and not doctor.commands, doctor.result
