import pytest

import gpuhal as gh
from gpuhal.runtime import platforms
from tests.support import run_python


def test_specs_name_one_object_in_any_case(device):
    assert gh.device() is gh.device(device) is gh.device(f" {device.spec.upper()} ") is device
    plain = gh.device(device.spec.removesuffix("/gpu-shape"))
    assert plain in gh.devices()
    assert gh.device(f"{plain.platform}:{plain.capabilities.kind}").platform == plain.platform


@pytest.mark.parametrize("spec", ["", "tpu", "cuda:", "cuda:-1", "cuda:0:1", "cpu:0", "hip/shape"])
def test_a_malformed_spec_is_a_value_error(spec):
    with pytest.raises(ValueError, match="such as 'cuda'"):
        gh.device(spec)


def test_a_missing_device_is_never_replaced_by_another(device):
    with pytest.raises(gh.PlatformUnavailableError, match=f"There is only {device.platform}:0"):
        gh.device(f"{device.platform}:99")
    absent = [name for name in platforms.names() if not platforms.find(name).devices]
    assert absent, "CuPy is built for CUDA or for ROCm, so one of them is always absent"
    for name in absent:
        with pytest.raises(gh.PlatformUnavailableError, match=r"unavailable\. .*[Ii]nstall"):
            gh.device(name)


def test_the_environment_chooses_the_default(device):
    assert (
        run_python("import gpuhal; print(gpuhal.device().spec)", device=device).stdout.strip()
        == device.spec
    )


@pytest.mark.host_only
def test_importing_touches_no_driver():
    code = "import sys, gpuhal; print({'cupy', 'pyopencl', 'rich', 'pytest'} & set(sys.modules))"
    assert run_python(code).stdout == "set()\n"


@pytest.mark.host_only
def test_a_broken_third_party_platform_is_explained(tmp_path):
    info = tmp_path / "odd-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: odd\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[gpuhal.platforms]\nodd = odd_platform\n")
    (tmp_path / "odd_platform.py").write_text("def discover(): raise OSError('no libodd')")
    code = f"import sys; sys.path.append({str(tmp_path)!r}); import gpuhal as gh\n"
    child = run_python(code + "print(len(gh.devices()) > 0); gh.device('odd')")
    assert child.stdout == "True\n"
    assert "PlatformUnavailableError: 'odd' is unavailable" in child.stderr
    assert "no libodd" in child.stderr
