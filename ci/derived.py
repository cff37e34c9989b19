"""A pytest plugin, `-p ci.derived`, that derives a small set of tests for the slow rungs.

`--record-launches`, on the whole suite, notes what each test launches in the GPU shape.
`--derived` then keeps a few cheap tests that together launch all the same features (`ci.record`),
on whichever device is selected. With GPUHAL_CI_EVERYTHING=1 it keeps all that a simulator can run.
"""

from collections.abc import Iterator
from contextlib import ExitStack
from math import prod
from typing import Any

import pytest

from ci import record
from ci.record import Record, Usage
from gpuhal.kernels.variant import Variant
from gpuhal.runtime.activity import observing_every_thread
from gpuhal.runtime.steps import Step

_SUITE = "tests/"
# These try the driver and the runtime, which no choice of kernels stands for.
_ALWAYS = ("tests/platforms/test_driver.py", "tests/runtime/", "tests/test_hard_cases.py")
_ALWAYS += ("tests/interop/", "tests/plans/", "tests/fusion/test_invisible.py")
_ALWAYS += ("tests/platforms/libraries/", "tests/dispatch/test_vendor_libraries.py")
_NEVER = ("large", "host_only")


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("gpuhal")
    group.addoption(
        "--record-launches",
        action="store_true",
        help="note what each test launches in the GPU shape, for --derived and the compile rungs",
    )
    group.addoption(
        "--derived",
        action="store_true",
        help="of the suite, run only a cover of its kernels, algorithms, layouts and widths",
    )


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("record_launches"):
        config.pluginmanager.register(Recorder(config))
    if config.getoption("derived"):
        config.pluginmanager.register(Selector(config))


def key_of(item: pytest.Item) -> str:
    """Return a test's id less its device, which is the same on every rung."""
    call = getattr(item, "callspec", None)
    if call is None or "gpuhal_device" not in call.params:
        return item.nodeid
    rest = f"-{call.id}-".replace(f"-{call.params['gpuhal_device']}-", "-", 1)[1:-1]
    return item.nodeid.partition("[")[0] + (f"[{rest}]" if rest else "")


class Watcher:
    """Observes every launch. Under xdist, each worker hands its part to the controller."""

    def __init__(self, config: pytest.Config) -> None:
        self._seen = Record(record.stamp())
        self._test = ""
        self._complete = True

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        stack = ExitStack()
        stack.enter_context(observing_every_thread(self))
        session.config.add_cleanup(stack.close)

    def observe(self, step: Step, queue: object) -> None:
        """See `gpuhal.runtime.activity.Observer`."""
        variant = step.kernel
        if not isinstance(variant, Variant) or variant._context.capabilities.cpu_shape:
            return
        program = variant.program
        # Kept on the variant, since holding it here would upset tests of what gets unloaded.
        name = vars(variant).get("recorded_as") or record.label(program)
        vars(variant)["recorded_as"] = name
        usage = self._seen.tests.setdefault(self._test, Usage())
        if name not in usage.programs:
            self._seen.programs[name] = program
            usage.programs.add(name)
            usage.features |= record.program_features(program)
        usage.features |= record.launch_features(program, prod(step.grid), step.scalars)
        usage.threads += prod(step.grid) * prod(step.block)
        usage.nbytes += sum(each.nbytes for each in step.slices)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Iterator[None]:
        self._test = key_of(item)
        return (yield)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self._complete &= not report.failed

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any, error: object) -> None:
        if error:
            self._complete = False
        else:
            self._seen.merge(Record.loads(node.workeroutput["launches"]))

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if hasattr(session.config, "workeroutput"):
            session.config.workeroutput["launches"] = self._seen.dumps()


class Recorder(Watcher):
    """Writes the record, if the whole suite ran."""

    def __init__(self, config: pytest.Config) -> None:
        narrowing = ("keyword", "markexpr", "deselect", "ignore", "lf", "collectonly", "derived")
        whole = config.args_source != pytest.Config.ArgsSource.ARGS
        narrowed = not whole or any(config.getoption(name, None) for name in narrowing)
        if narrowed and not hasattr(config, "workerinput"):
            raise pytest.UsageError(f"--record-launches needs the whole suite: {record.COMMAND}")
        super().__init__(config)
        self._outcome = "launches were not recorded, as the run was cut short"

    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> None:
        """Tests that use no given device have nothing to record, and the plain run has them."""
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("host_only")])
        items[:] = [item for item in items if not item.get_closest_marker("host_only")]

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        super().pytest_sessionfinish(session)
        ended = session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)
        whole = ended and self._complete and not session.shouldfail
        if not whole or hasattr(session.config, "workeroutput"):
            return
        if not self._seen.programs:
            self._outcome = "nothing ran in the GPU shape; add --gpuhal-device cpu/gpu-shape"
            session.exitstatus = pytest.ExitCode.USAGE_ERROR
            return
        self._seen.save()
        programs, tests = len(self._seen.programs), len(self._seen.tests)
        self._outcome = f"recorded {programs} programs, launched by {tests} tests, in {record.PATH}"

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.write_line(self._outcome)


class Selector(Watcher):
    """Deselects the tests that a slow rung can do without. Those outside the suite all stay."""

    def __init__(self, config: pytest.Config) -> None:
        try:
            self._record = None if record.everything() else record.load()
        except record.NoRecordError as error:
            raise pytest.UsageError(str(error)) from None
        super().__init__(config)

    def pytest_terminal_summary(self, terminalreporter: Any, config: pytest.Config) -> None:
        # Some are reached only by `large` tests, or on a device with float64, or by other examples.
        if self._record and self._seen.programs:
            wanted = self._record.features()
            missed = sorted(wanted - self._seen.features())
            detail = f"; not {', '.join(missed)}" if missed and config.get_verbosity() >= 0 else ""
            terminalreporter.write_line(
                f"{len(self._seen.programs)} programs launched {len(wanted) - len(missed)} of the "
                f"whole suite's {len(wanted)} features{detail}"
            )

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> None:
        suite = [item for item in items if item.nodeid.startswith(_SUITE)]
        kept = {key_of(item) for item in suite if not any(map(item.get_closest_marker, _NEVER))}
        if self._record:
            always = {key for key in kept if key.startswith(_ALWAYS)}
            wide = {key_of(item) for item in suite if item.get_closest_marker("wide")}
            kept = self._record.covering_tests(kept - wide, always) | (kept & wide)
        dropped = {item: None for item in suite if key_of(item) not in kept}
        config.hook.pytest_deselected(items=list(dropped))
        items[:] = [item for item in items if item not in dropped]
