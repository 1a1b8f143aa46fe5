"""`cuheadroom kernel`, with the real jupyter_client and ipykernel. They talk over local sockets."""

import html
import json
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import ipykernel
import pytest
from jupyter_client import KernelManager
from jupyter_client.kernelspec import KernelSpecManager

from harness import BUILD, CHECKOUT_COMMAND, LIBRARY, MIB, STAGE

STAGED = [STAGE / "bin/cuheadroom"]
NAME = "cuheadroom-my-project"
SECONDS = 120


def make_venv(path, *packages):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", path], check=True)
    (site,) = path.glob("lib/*/site-packages")
    (site / "more.pth").write_text("\n".join(map(str, packages)))
    return path


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    """It has ipykernel and the stand-in PyTorch, and no cuheadroom."""
    path = tmp_path_factory.mktemp("work") / "My Project/.venv"
    return make_venv(path, Path(ipykernel.__file__).parents[1], BUILD / "torch")


class Cell(NamedTuple):
    """What came between a cell's start and its end."""

    stderr: str
    error: str | None
    shown: dict


class Notebook:
    def __init__(self, host, venv):
        self.host, self.venv, self.manager = host, venv, None
        self.kernels = host.directory / ".local/share/jupyter/kernels"

    def kernel(self, *options, command=CHECKOUT_COMMAND, venv=None):
        env = {"VIRTUAL_ENV": venv or self.venv}
        return self.host.run([*command, "kernel", *options], shim=False, env=env)

    def start(self, name=NAME, **options):
        specs = KernelSpecManager(kernel_dirs=[str(self.kernels)])
        self.manager = KernelManager(kernel_name=name, kernel_spec_manager=specs, ip="127.0.0.1")
        environment = self.host.environment(shim=False, **options)
        self.manager.start_kernel(env=environment, cwd=self.host.directory)
        self.client = self.manager.blocking_client()
        self.client.start_channels()
        self.client.wait_for_ready(SECONDS)

    def run(self, code):
        outputs = []
        self.client.execute_interactive(code, timeout=SECONDS, output_hook=outputs.append)
        contents = [output["content"] for output in outputs]
        return Cell(
            "".join(c["text"] for c in contents if c.get("name") == "stderr"),
            next((c["evalue"] for c in contents if "evalue" in c), None),
            next((c["data"] for c in contents if "data" in c), {}),
        )

    def value(self, code):
        cell = self.run(code)
        assert cell.error is None and not cell.stderr, cell
        return cell.shown["text/plain"]

    def stop(self):
        if self.manager:
            self.client.stop_channels()
            self.manager.shutdown_kernel(now=True)
            self.manager = None


@pytest.fixture
def notebook(machine, venv):
    made = Notebook(machine(cards=[2048], used=100, context=60, cudnn=400), venv)
    yield made
    made.stop()


def test_a_cell_that_fails_in_the_ordinary_kernel_runs_in_ours(notebook, venv):
    ordinary = [venv / "bin/python", "-m", "ipykernel", "install", "--user", "--name=plain"]
    assert notebook.host.run(ordinary, shim=False).ok
    result = notebook.kernel()
    assert result.ok and '"Python (My Project, cuheadroom)"' in result.stdout, result
    cell = "import torch\ntorch.empty(1600 << 20)\ntorch.cudnn_handle()"

    notebook.start("plain")
    assert "CUDNN_STATUS_INTERNAL_ERROR" in notebook.run(cell).error
    notebook.stop()

    notebook.start()
    assert notebook.run(cell)[:2] == ("", None)
    assert notebook.value("import sys; sys.prefix") == repr(str(venv))
    assert notebook.value("import cuheadroom; cuheadroom.status()").endswith(
        "active in this process."
    )


def test_a_message_is_in_the_output_of_the_cell_that_failed(notebook):
    notebook.kernel()
    notebook.start()
    notebook.host.neighbour(leave=200)
    failed = notebook.run("import torch; torch.cudnn_handle()")
    assert "CUDNN_STATUS" in failed.error and failed.stderr.startswith("cuheadroom: "), failed
    assert notebook.run("1 / 0").stderr == ""


def test_running_out_of_memory_is_explained_before_the_next_cell_starts(notebook):
    notebook.kernel()
    notebook.start()
    failed = notebook.run("import torch; torch.empty(5000 << 20)")
    assert failed.error and failed.stderr.count("cuheadroom: ") == 1, failed
    assert "4.88 GiB" in failed.stderr


def test_a_refusal_that_the_cell_got_over_is_not_blamed_for_its_error(notebook):
    notebook.kernel()
    notebook.start()
    cell = "import torch\ntry: torch.empty(5000 << 20)\nexcept Exception: torch.empty(1)\n1 / 0"
    assert notebook.run(cell)[:2] == ("", "division by zero")


def test_settings_come_from_options_and_from_a_cell_before_cuda_starts(notebook):
    preloaded = BUILD / "loader/libdependency.so"
    assert notebook.kernel("--limit", "1G", command=STAGED).ok
    notebook.start(preload=[preloaded])
    notebook.value("import cuheadroom, torch; cuheadroom.status(), cuheadroom.report()")
    notebook.run("%env CUHEADROOM_RESERVE=300M")
    figures = "x = torch.empty(2 << 20); f = cuheadroom.figures()[0]; f.limit, f.reserve"
    assert notebook.value(figures) == str((1024 * MIB, 300 * MIB))
    expected = f"{STAGE.resolve()}/lib/{LIBRARY.name}:{preloaded}"
    assert notebook.value("%env LD_PRELOAD") == repr(expected)


def test_the_report_is_a_picture_of_the_whole_session_and_names_cells(notebook):
    notebook.kernel("--stacks", "--report", "r.json")
    notebook.start()
    notebook.run("import torch")
    notebook.run("size = 300 << 20\nkept = torch.empty(size)")
    shown = notebook.run("import cuheadroom; cuheadroom.report()").shown
    assert re.search(r"300 MiB +300 MiB +In\[2\]:2", shown["text/plain"]), shown["text/plain"]
    page = html.unescape(
        re.fullmatch(r'<iframe .*srcdoc="([^"]*)"></iframe>', shown["text/html"])[1]
    )
    assert "<svg" in page and "In[2]:2" in page and "ipykernel" not in page


def test_the_timeline_is_kept_from_the_start_with_no_file(notebook):
    notebook.kernel()
    notebook.start()
    notebook.run("import torch; torch.empty(700 << 20); torch.cuda.empty_cache()")
    most = "max(sample['live'] for sample in cuheadroom.report().data['cards'][0]['timeline'])"
    assert notebook.value(f"import cuheadroom; {most}") == str(700 * MIB)
    assert not list(notebook.host.directory.glob("*.json"))


def test_installing_again_replaces_it_and_removing_leaves_nothing(notebook):
    assert notebook.kernel("--reserve=1G").ok and notebook.kernel().ok
    assert "--reserve" not in (notebook.kernels / NAME / "kernel.json").read_text()
    assert notebook.kernel("--remove").ok
    assert list(notebook.kernels.iterdir()) == []
    assert "there is no kernel" in notebook.kernel("--remove").stderr


def test_a_kernel_of_someone_elses_or_for_another_environment_stays(notebook, tmp_path):
    theirs = notebook.kernels / "mine/kernel.json"
    theirs.parent.mkdir(parents=True)
    theirs.write_text("{}")
    notebook.kernel()
    namesake = make_venv(tmp_path / "my project/venv")
    for action in [], ["--remove"]:
        assert "is not a kernel of cuheadroom's" in notebook.kernel("--name=mine", *action).stderr
        assert "so it stays" in notebook.kernel(*action, venv=namesake).stderr
    assert theirs.read_text() == "{}" and (notebook.kernels / NAME).exists()


def test_it_goes_where_jupyter_looks(notebook, venv, tmp_path):
    def found(env, *options):
        install = [*CHECKOUT_COMMAND, "kernel", "--python", venv, *options]
        assert notebook.host.run(install, shim=False, env=env).ok
        listing = [venv / "bin/python", "-m", "jupyter_client.kernelspecapp", "list", "--json"]
        specs = json.loads(notebook.host.run(listing, shim=False, env=env).stdout)
        return Path(specs["kernelspecs"][NAME]["resource_dir"])

    assert tmp_path / "a" in found({"JUPYTER_DATA_DIR": tmp_path / "a"}).parents
    assert tmp_path / "b" in found({"XDG_DATA_HOME": tmp_path / "b"}).parents
    shared = {"JUPYTER_PATH": tmp_path / "c/share/jupyter"}
    assert tmp_path / "c" in found(shared, "--prefix", tmp_path / "c").parents


def test_a_mistake_is_named_and_nothing_is_installed(notebook, tmp_path):
    for options, words in [
        (["--python", make_venv(tmp_path / "bare")], "bare/bin/python -m pip install ipykernel"),
        (["--python", "/no/python"], "cannot run /no/python"),
        (["--name", "../up"], "will not do"),
        (["--reserve", "lots"], "--reserve"),
    ]:
        result = notebook.kernel(*options)
        assert not result.ok and words in result.stderr, result
    assert not notebook.kernels.exists()


def test_stacks_with_no_report_get_a_warning(notebook):
    assert "Add --report FILE" in notebook.kernel("--stacks").stderr
    assert not notebook.kernel("--stacks", "--report=r.json").stderr
