"""The namespace is imported piece by piece, so each way in must work as a process's first."""

import ast
import os
from pathlib import Path

import pytest

import gpuhal as gh
from tests.interop import stored_samples
from tests.support import run_python

_START = """
import pickle, sys
import numpy as np
import gpuhal as gh

def loaded(prefix):
    return {name.split(".")[prefix.count(".")] for name in sys.modules if name.startswith(prefix)}

"""


def passes(code, *arguments, device=None):
    child = run_python(_START + code, *arguments, device=device, timeout=200)
    ours = [line for line in child.stderr.splitlines() if not line.startswith("MESA: warning")]
    assert (ours, child.returncode) == ([], 0)


@pytest.mark.host_only
def test_the_import_loads_no_op_array_or_driver():
    passes("""
import gpuhal.interop, gpuhal.ops
assert gh.float32 == np.float32 and gh.hal.Driver and not hasattr(gh, "sparse")
assert {*gh.__all__} <= {*dir(gh)} and {*gh.ops.__all__} <= {*dir(gh.ops)}
assert loaded("gpuhal.") == {"hal", "interop", "lazy", "ops", "runtime"}
assert (loaded("gpuhal.ops."), loaded("gpuhal.runtime.")) == (set(), {"dtypes"})
assert not {"cupy", "pyopencl", "rich"} & {*sys.modules}
""")


def test_an_op_loads_only_its_own_family(device):
    code = """
x = gh.asarray(np.float32([-1, 2]))
assert (x + x).numpy().tolist() == [-2, 4]
assert loaded("gpuhal.ops.") == {"elementwise"} and "transforms" not in loaded("gpuhal.")
"""
    passes(code, device=device)


@pytest.mark.host_only
@pytest.mark.parametrize("package", ["gpuhal", "gpuhal.ops", "gpuhal.interop", "gpuhal.random"])
def test_a_star_import_gives_every_name(package):
    passes(f"from {package} import *\nassert {{*sys.modules[{package!r}].__all__}} <= {{*vars()}}")


@pytest.mark.host_only
def test_a_stub_declares_nothing_that_is_missing():
    tree = ast.parse(Path(gh.__file__).with_suffix(".pyi").read_bytes())
    declared = [each.target.id for each in tree.body if isinstance(each, ast.AnnAssign)]
    assert [name for name in declared if name not in vars(gh)] == []
    with pytest.raises(AttributeError, match=r"'gpuhal\.ops' has no attribute 'rleu'"):
        gh.ops.rleu  # noqa: B018
    with pytest.raises(AttributeError, match=r"'histogram'; it is gpuhal\.numpy\.histogram"):
        gh.histogram  # noqa: B018


@pytest.mark.host_only
def test_every_op_is_found_and_has_a_name_of_its_own():
    passes("""
import importlib, pkgutil
from gpuhal.dispatch import registry

class Once(dict):
    def __setitem__(self, name, op):
        assert name not in self, name
        super().__setitem__(name, op)

registry.OPS = Once()
found = set(registry.all_ops())
for module in pkgutil.walk_packages(gh.ops.__path__, "gpuhal.ops."):
    importlib.import_module(module.name)
assert found == set(registry.OPS) > {"add", "astype", "normal", "scatter", "unique"}
assert all(callable(registry.FUNCTIONS[name]) for name in registry._HOMES)
""")


@pytest.mark.host_only
def test_no_import_waits_for_the_namespace_or_for_its_own_package():
    """Either could deadlock with a thread that imports directly, as unpickling a function does."""
    passes("""
import importlib, pkgutil
from gpuhal import lazy

lazy._importing = None
for name in "ops numpy interop transforms arrays engines dispatch kernels runtime".split():
    top = importlib.import_module(f"gpuhal.{name}")
    for module in pkgutil.walk_packages(top.__path__, f"gpuhal.{name}."):
        importlib.import_module(module.name)
        source = open(sys.modules[module.name.rpartition(".")[0]].__file__).read()
        assert f"from {module.name} " not in source, module.name
""")


@pytest.mark.parametrize(
    "expression",
    [
        "x.sum()",
        "x[np.int64([2, 0])]",
        "x.take(np.int64([2, 0])).dot(x[:2])",
        "np.radians(x * 0)",
        "np.fmax(x, x)",
        "np.concatenate([x, x])",
    ],
)
def test_methods_and_numpy_find_their_ops(device, expression):
    code = f"""
f = lambda x: {expression}
host = np.float32([1, 2, 4])
np.testing.assert_array_equal(f(gh.asarray(host)).numpy(), f(host))
"""
    passes(code, device=device)


@pytest.mark.parametrize("wrap", ["gh.plan(f, x)", "gh.fuse(f)"])
def test_first_use_within_a_recording_or_a_trace(device, wrap):
    code = f"""
x = gh.asarray(np.float32([-1, 2]))
f = lambda x: gh.ops.relu(np.add(x, x))
assert {wrap}(x).numpy().tolist() == [0, 4]
"""
    passes(code, device=device)


def test_a_profile_names_an_op_that_it_saw_imported(device):
    code = """
x = gh.asarray(np.float32([-1, 2]))
with gh.profile() as profile:
    x.sum()
assert "sum" in str(profile).split()
"""
    passes(code, device=device)


def test_support_knows_ops_that_were_never_used(device):
    passes("assert gh.support('scatter_nd', 'int32').status == 'native'", device=device)


def test_names_are_taken_or_free_whatever_was_imported(device):
    code = """
kernel = gh.Kernel("HAL_KERNEL void clear(HAL_GLOBAL f32 *x) { *x = 0; }")
try:
    gh.register_op("scatter", kernel)
    sys.exit("a reserved name was taken")
except ValueError:
    gh.register_op("sum", kernel)
assert gh.sum(np.int32([1, 2])).item() == 3
assert gh.support("sum", "int32").status == "unsupported"
"""
    passes(code, device=device)


@pytest.mark.parametrize("kind", ["Array", "TensorList", "Generator"])
def test_a_pickle_finds_its_reader(device, kind):
    code = "assert type(pickle.load(open(sys.argv[1], 'rb'))).__name__ == sys.argv[2]"
    passes(code, stored_samples.FOLDER / f"{kind}-1.pickle", kind, device=device)


def test_an_array_can_be_pickled_before_its_reader_is_imported(device):
    passes("assert pickle.loads(pickle.dumps(gh.asarray([7]))).item() == 7", device=device)


@pytest.mark.host_only
def test_eight_threads_at_once():
    passes("""
import importlib, random, threading
from concurrent.futures import ThreadPoolExecutor

sys.setswitchinterval(1e-5)
start = threading.Barrier(8)
names = [(module, name) for module in (gh, gh.ops) for name in module.__all__]

def use(seed):
    start.wait()
    if seed < 3:  # as an import statement or a pickled function does
        direct = "random", "ops.sorting.sets", "transforms.plans.replay"
        importlib.import_module(f"gpuhal.{direct[seed]}")
    return {pair: id(getattr(*pair)) for pair in random.Random(seed).sample(names, len(names))}

first, *others = ThreadPoolExecutor(8).map(use, range(8))
assert others == [first] * 7
""")


@pytest.mark.host_only
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_fork_during_another_threads_first_use():
    code = """
import os, signal, threading, warnings
warnings.simplefilter("ignore", DeprecationWarning)
importing, forking = threading.Event(), threading.Event()

class Pause:
    def find_spec(self, name, *_):
        if name == "gpuhal.ops.elementwise.power":
            importing.set(), forking.wait()

sys.meta_path.insert(0, Pause())
os.register_at_fork(before=forking.set)
threading.Thread(target=lambda: gh.add).start()
importing.wait()
if not os.fork():
    signal.alarm(100)
    other = threading.Thread(target=lambda: (gh.add, gh.sum, os._exit(0)))
    other.start(), other.join(), os._exit(1)
assert os.wait()[1] == 0
"""
    passes(code)


@pytest.mark.host_only
def test_an_interrupted_first_use_can_be_repeated():
    passes("""
from gpuhal.dispatch import registry

class Interrupting(dict):
    def __setitem__(self, name, op):
        super().__setitem__(name, op)
        if name == "divide":
            registry.OPS = dict(self)
            raise KeyboardInterrupt

registry.OPS = Interrupting()
try:
    gh.add
    sys.exit("nothing was interrupted")
except KeyboardInterrupt:
    assert gh.add.__name__ == "add" and "minimum" in registry.OPS
""")
