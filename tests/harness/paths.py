"""Where the build puts what the tests run."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("TEST_BUILD", "build")
LIBRARY = BUILD / "libcuheadroom.so"
CTL = BUILD / "cuheadroom-ctl"
SIM = BUILD / "sim"
JOBS = BUILD / "jobs"
