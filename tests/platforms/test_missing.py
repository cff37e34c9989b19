"""A missing or broken platform is explained, and takes nothing else down."""

import json
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from gpuhal.platforms.opencl import probe
from tests.support import ROOT, run_python

pytestmark = pytest.mark.host_only

ASK = """
import sys
{prepare}
import gpuhal as gh
gh.devices()
try:
    print(gh.zeros(1, "float32", device={spec!r}).numpy())
except gh.PlatformUnavailableError as error:
    print(error)
"""


def ask(spec, prepare="", **env):
    child = run_python(ASK.format(spec=spec, prepare=prepare), env=env)
    assert child.returncode == 0, child.stderr
    return child.stdout


def shadow(tmp_path, module, source):
    (tmp_path / f"{module}.py").write_text(source)
    return f"sys.path.insert(0, {str(tmp_path)!r})"


@pytest.mark.parametrize(("spec", "cure"), [("cuda", "`cuda13`"), ("hip", "`rocm`")])
def test_no_cupy(spec, cure):
    answer = ask(spec, "sys.modules['cupy'] = None")
    assert "CuPy is not installed" in answer
    assert cure in answer


def test_a_cupy_that_does_not_load(tmp_path):
    answer = ask("cuda", shadow(tmp_path, "cupy", "raise ImportError('libcuda.so.1 is missing')"))
    assert "libcuda.so.1 is missing" in answer


def test_no_pyopencl():
    assert "pip install pyopencl" in ask("cpu", "sys.modules['pyopencl'] = None")


def test_an_opencl_driver_that_crashes(tmp_path):
    answer = ask("cpu", shadow(tmp_path, "pyopencl", "import os; os.abort()"))
    assert "OpenCL fails while listing its drivers" in answer
    assert "OCL_ICD_VENDORS" in answer


def test_pocl_with_no_linker(tmp_path):
    only_the_wheel = {"OCL_ICD_VENDORS": str(tmp_path)}
    answer = ask("opencl:pocl", PATH=str(tmp_path), **only_the_wheel)
    assert ("intel-cpu" in answer) == (platform.machine() == "x86_64")
    # Where the wheel cannot run anyway, as on Arm, that is the cause to name instead.
    assert ("binutils" in answer) == (ask("opencl:pocl", **only_the_wheel) == "[0.]\n")


def info(name, **env):
    """Return the number of devices and the problems that `gpuhal info` gives for a platform."""
    child = run_python("from gpuhal import cli; cli.main()", "info", "--json", env=env)
    assert (child.returncode, child.stderr) == (0, "")
    report = json.loads(child.stdout)["platforms"][name]
    return len(report["devices"]), " ".join(report["problems"])


def ahead(folder):
    return os.pathsep.join(map(str, [folder, ROOT, *sys.path]))


@pytest.fixture
def vendors(tmp_path, monkeypatch):
    """A folder of OpenCL drivers: those of this machine, and room for more."""
    folder = tmp_path / "my vendors"
    folder.mkdir()
    for file in Path(os.getenv("OCL_ICD_VENDORS", "/etc/OpenCL/vendors")).glob("pocl*.icd"):
        shutil.copy(file, folder)
    monkeypatch.setenv("OCL_ICD_VENDORS", str(folder))
    monkeypatch.setenv("GPUHAL_CACHE_DIR", str(tmp_path / "cache"))
    return folder


def test_cupy_with_no_driver(tmp_path):
    shadow(tmp_path, "cupy", "")
    shadow(tmp_path, "pyopencl", "raise ImportError")
    api = tmp_path / "cupy_backends/cuda/api"
    for folder in api, api.parent, api.parent.parent:
        folder.mkdir(parents=True, exist_ok=True)
        shadow(folder, "__init__", "")
    runtime = """is_hip, CUDARuntimeError = False, RuntimeError
def getDeviceCount(): raise CUDARuntimeError("cudaErrorInsufficientDriver")"""
    shadow(api, "runtime", runtime)
    devices, problems = info("cuda", PYTHONPATH=ahead(tmp_path), OCL_ICD_VENDORS=str(api))
    assert devices == 0
    assert "cudaErrorInsufficientDriver" in problems
    assert "Install or update the NVIDIA driver" in problems


# The log is what PoCL 3.0 gives on a processor newer than its LLVM.
UNKNOWN_PROCESSOR = """
import pyopencl as cl
class Program:
    def __init__(self, *_): pass
    def _build(self, *_): raise cl.Error("BUILD_PROGRAM_FAILURE")
    def get_build_info(self, *_): return "error: unknown target CPU 'generic'"
cl._cl._Program = Program
cl.Platform.name = "Portable Computing Language"
"""


def test_a_processor_that_pocl_does_not_know(tmp_path, vendors):
    shadow(tmp_path, "sitecustomize", UNKNOWN_PROCESSOR)
    devices, problems = info("opencl", PYTHONPATH=ahead(tmp_path))
    assert devices == 0
    assert "does not know this processor. Install a newer PoCL" in problems


@pytest.mark.parametrize(
    ("failure", "working", "remembered"),
    [
        ("unknown target CPU", ["trying new"], True),
        ("unknown target CPU", [], False),
        ("cannot find -lgcc", ["trying new"], False),
    ],
)
def test_only_a_pocl_that_was_replaced_is_not_tried_again(
    vendors, monkeypatch, failure, working, remembered
):
    trials = [probe._Trial(["trying old"], failure), probe._Trial(working, None)] * 2
    monkeypatch.setattr(probe, "_run_trial", lambda *_: trials.pop(0))
    monkeypatch.setattr(probe.folders, "prepare", lambda: vendors)
    first, second = probe.verdict.__wrapped__(), probe.verdict.__wrapped__()
    assert (list(first.broken), second) == (["old"], first)
    assert len(trials) == (2 if remembered else 0)


def set_up(folder, fault, **env):
    """Run `ci/cpu-device` with stand-ins for apt and pip, and return its status and their calls.

    `fault` is code that every Python runs first, until something has been installed.
    """
    shadow(folder, "sitecustomize", fault)
    log = folder / "log"
    log.touch()
    install = f'echo "$@" >>"{log}"; rm -f "{folder}/sitecustomize.py"'
    scripts = {
        "debian-package": f'[ -z "$NOT_ROOT" ] || exit 1; {install}',
        "python": f'[ "$2" != pip ] || {{ {install}; exit; }}; exec "{sys.executable}" "$@"',
    }
    for name, body in scripts.items():
        (folder / name).write_text(f"#!/bin/sh\n{body}\n")
        (folder / name).chmod(0o755)
    path = os.pathsep.join([str(folder), os.environ["PATH"]])
    variables = os.environ | {"PATH": path, "PYTHONPATH": ahead(folder)} | env
    script = shutil.copy(ROOT / "ci/cpu-device", folder)
    status = subprocess.run([script], env=variables, capture_output=True, check=False).returncode
    return status, log.read_text().splitlines()


def test_ci_installs_only_a_newer_pocl_on_an_unknown_processor(tmp_path, vendors):
    assert set_up(tmp_path, UNKNOWN_PROCESSOR) == (0, ["pocl-opencl-icd"])


NO_LINKER = UNKNOWN_PROCESSOR.replace("unknown target CPU 'generic'", "cannot find -lgcc")
ON_ARM = """
import platform, pyopencl
platform.machine, pyopencl.get_platforms = lambda: "aarch64", list
"""
NO_FOLDER = """
import pyopencl, shutil, types
pyopencl.get_platforms, shutil.disk_usage = list, lambda _: types.SimpleNamespace(free=0)
"""


@pytest.mark.stress
@pytest.mark.parametrize(
    ("fault", "env", "want"),
    [
        ("", {}, (0, [])),
        (NO_LINKER, {}, (0, ["binutils gcc libc6-dev"])),
        (ON_ARM, {}, (0, ["pocl-opencl-icd"])),
        (ON_ARM, {"NOT_ROOT": "1"}, (1, [])),
        (NO_FOLDER, {}, (1, [])),
    ],
    ids=["no fault", "no linker", "Arm", "Arm without root", "no folder"],
)
def test_ci_applies_the_cure_that_the_probe_names(tmp_path, vendors, fault, env, want):
    assert set_up(tmp_path, fault, **env) == want


@pytest.mark.stress
def test_ci_without_root_falls_back_on_intels_runtime(tmp_path, vendors):
    fault = f"{UNKNOWN_PROCESSOR}import platform; platform.machine = lambda: 'x86_64'"
    status, (call,) = set_up(tmp_path, fault, NOT_ROOT="1")
    assert status == 0
    assert "intel-opencl-rt" in call.split()


@pytest.mark.parametrize("library", ["lib/libintelocl.so", "Library/bin/intelocl64.dll"])
def test_intels_runtime_is_offered_from_where_its_wheel_puts_it(tmp_path, library):
    """The paths are those in the wheels of intel-opencl-rt 2026.2 for Linux and for Windows."""
    file = tmp_path / library
    file.parent.mkdir(parents=True)
    file.touch()
    code = f"""
        import os, sys
        import gpuhal.platforms.opencl as opencl
        sys.prefix = {str(tmp_path)!r}
        opencl.discover(), opencl.discover()
        print(os.environ["OCL_ICD_FILENAMES"], os.environ["PATH"].split(os.pathsep)[-1], sep="\\n")
    """
    prepare = shadow(tmp_path, "pyopencl", "import os; os._exit(1)")  # spares the trial's time
    child = run_python(f"        import sys; {prepare}{code}", env={"OCL_ICD_FILENAMES": "mine"})
    offered, last_in_path = child.stdout.splitlines()
    assert offered.split(os.pathsep) == ["mine", str(file)]
    assert (last_in_path == str(file.parent)) == library.endswith(".dll")


@pytest.mark.stress
def test_a_driver_whose_library_is_gone_is_named_and_the_rest_work(vendors):
    (vendors / "gone.icd").write_text("libgone.so\n")
    devices, problems = first = info("opencl")
    assert devices > 0
    assert f"{vendors / 'gone.icd'} (libgone.so: cannot open" in problems
    assert info("opencl") == first  # this time from memory


@pytest.mark.stress
def test_a_driver_that_crashes_is_named(vendors):
    crash = b"__attribute__((constructor)) void crash(void) { __builtin_trap(); }"
    library = vendors / "libbad.so"
    subprocess.run(["gcc", "-shared", "-xc", "-", "-o", library], input=crash, check=True)
    (vendors / "bad.icd").write_text(str(library))
    devices, problems = info("opencl")
    assert devices == 0
    assert f"The driver in {vendors / 'bad.icd'} is at fault. Reinstall it" in problems


@pytest.mark.stress
@pytest.mark.parametrize("home", ["a file", "Zoë's home"])
def test_a_home_that_cannot_be_written_or_has_spaces(tmp_path, monkeypatch, home):
    (tmp_path / "a file").touch()  # which even root cannot make folders in
    temporary = tmp_path / "my temporary files"
    temporary.mkdir()
    for name in "GPUHAL_CACHE_DIR", "POCL_CACHE_DIR", "XDG_CACHE_HOME":
        monkeypatch.delenv(name, raising=False)
    assert ask("cpu", HOME=str(tmp_path / home), TMPDIR=str(temporary)) == "[0.]\n"
    assert list(temporary.iterdir()) == []
