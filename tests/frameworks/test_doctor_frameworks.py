"""`doctor` imports the real frameworks, which load NVIDIA's real libraries."""

from clients import simulated

from harness import BUILD, COMMAND
from harness.doctoring import Diagnosis, compile_library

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


TOOLKITS_RUNTIME = """
int cudaRuntimeGetVersion(int *version) { *version = 13000; return 0; }
int cudaSetDevice() { return 801; }
int cudaMemGetInfo() { return 801; }
int cudaMalloc() { return 801; }
int cudaFree() { return 801; }
"""


def test_on_the_simulator_it_checks_the_stand_in_and_not_a_toolkits_runtime(machine):
    host = machine()
    real = compile_library(host.directory / "toolkit/libcudart.so.13", TOOLKITS_RUNTIME)
    command = simulated(*COMMAND, "doctor")
    result = host.run(command, shim=False, env={"LD_LIBRARY_PATH": real.parent}, timeout=280)
    text = " ".join(result.stdout.split())
    assert "cuGetProcAddress, the CUDA runtime" in text and "WARN" not in text, result
