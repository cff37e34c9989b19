"""Measuring one case at one size: check every result, then time the contenders in turn."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

import gpuhal as gh
from gpuhal import ops
from gpuhal.cli.bench.case import Case, Contender, Idiom, Operands, Work, bound, launched
from gpuhal.cli.bench.inputs import Input
from gpuhal.cli.bench.timing import Timer, settle
from gpuhal.cli.smoke import WrongResultError
from gpuhal.kernels import background
from gpuhal.runtime.dtypes import HostArray

OURS = "gpuhal"
Row = dict[str, Any]
Copy = Callable[[], tuple[Timer, int]]
"""Gives the timer of a large copy, and the bytes that this reads and writes."""

_MOST_COPIES = 32
_FAR_BEHIND = 3
_HOST_CHECK_SIZE = 1 << 14


def require_agreement(case: Case, ours: Any, theirs: Any) -> None:
    """Compare two arrays of one library. It is never gpuhal, which must not judge itself."""
    layouts = [(tuple(each.shape), each.itemsize) for each in (ours, theirs)]
    if layouts[0] != layouts[1]:
        raise WrongResultError("shapes and item sizes differ: {} and {}".format(*layouts))
    if "random" in case.tags:
        gaps = ours.mean() - theirs.mean(), ours.std() - theirs.std()
        limit = 8 * float(theirs.std()) / math.sqrt(math.prod(ours.shape))
        agree = all(abs(float(gap)) < limit for gap in gaps)
    elif case.tolerance:
        agree = (abs(ours - theirs) <= case.tolerance * (1 + abs(theirs))).all()
    else:
        agree = (ours == theirs).all()
    if not agree:
        raise WrongResultError("its values differ from gpuhal's")


def _arrays(described: Operands) -> dict[str, Input]:
    return {name: each for name, each in described.items() if isinstance(each, Input)}


def _generated(described: Operands) -> dict[str, gh.Array]:
    return {
        name: each.generate(seed) for seed, (name, each) in enumerate(_arrays(described).items())
    }


def _seen(described: Operands, arrays: Operands) -> Operands:
    return {**described, **{name: described[name].seen(each) for name, each in arrays.items()}}


def _results(case: Case, operands: Operands, returned: Any) -> tuple[Any, ...]:
    if returned is None:
        return tuple(operands[name] for name in case.written(operands))
    return returned if isinstance(returned, tuple) else (returned,)


def _check_on_host(case: Case, size: int) -> None:
    """With no peer, the ops' NumPy forms judge the kernels, at a size that they do quickly."""
    described = case.inputs(min(size, _HOST_CHECK_SIZE))

    def results(idiom: Idiom, mode: Literal["allow", "force"]) -> list[HostArray]:
        operands = _seen(described, _generated(described))
        with gh.emulation(mode):
            return [each.numpy() for each in _results(case, operands, idiom(**operands))]

    plain = next(iter(case.baselines.values()), case.ours)  # a plan cannot be emulated
    for pair in zip(results(case.ours, "allow"), results(plain, "force"), strict=True):
        require_agreement(case, *pair)


@dataclass
class _Entry:
    """One idiom of one contender, whose first result is in hand."""

    library: str
    role: str
    timer: Timer
    output: str
    first_call: float | None
    works: list[Work]


@dataclass
class Trial:
    """One case at one size, on the current stream, which is `stream`."""

    case: Case
    size: int
    stream: gh.Stream
    host_only: bool = False
    rotate: bool = True
    """Take turns over enough copies of the operands to outgrow the cache, if a few are enough."""
    entries: dict[str, _Entry] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._described = self.case.inputs(self.size)
        self._nbytes = {
            name: each.nbytes
            for name, each in _arrays(self._described).items()
            if name not in self.case.seldom_touched
        }
        footprint = max(sum(self._nbytes.values()), 1)
        needed = math.ceil(2 * self.stream.device.capabilities.cache_bytes / footprint)
        self._in_cache = needed > (_MOST_COPIES if self.rotate else 1)
        self._copies = 1 if self._in_cache else max(needed, 1)

    def run(self, peers: Sequence[Contender], rounds: int, copy: Copy | None) -> Row:
        """Return the row. The `copy` is timed in turn with the contenders."""
        # First, because measuring the copy changes the modes that peers are in.
        reference = copy() if copy and not self._in_cache else None
        device = self.stream.device
        us = Contender(OURS, gh.__version__, lambda *_: {}, ops.snapshot, self.stream.synchronize)
        ours = self._enter(OURS, "ours", us, self.case.ours, None)
        written = self.case.written(self._described)
        read = sum(nbytes for name, nbytes in self._nbytes.items() if name not in written)
        passes = 2 if self.case.updates else 1
        traffic = read + passes * sum(self._nbytes.get(name, 0) for name in written)
        if not written:
            traffic += sum(each.nbytes for each in ours)
        checked_by = self._enter_others(us, peers, ours)
        del ours

        device.memory.reset_peak()
        with gh.profile() as measured:
            held = self.entries[OURS].works[0]()  # a result that it allocates is not extra
        extra = device.memory.peak - device.memory.used
        self.stream.synchronize()
        del held

        self._take_turns(rounds, reference[0] if reference else None)
        times = {
            label: {"library": each.library, "role": each.role, "output": each.output}
            | each.timer.figures()
            for label, each in self.entries.items()
        }
        row: Row = {"times": times, "bytes": traffic, "read_bytes": read, "extra_bytes": extra}
        row["launches"] = sum(span.kind == "kernel" for span in measured.spans)
        row["library"] = next((x.detail for x in measured.spans if x.kind == "library"), None)
        row |= {"in_cache": self._in_cache, "checked_by": checked_by, "problems": self.problems}
        seconds = self.entries[OURS].timer.figures()["median"]
        rivals = {
            n: e.timer.figures()["median"] for n, e in self.entries.items() if e.role == "peer"
        }
        if rivals:
            fastest = min(rivals, key=rivals.__getitem__)
            row |= {"fastest": fastest, "ratio": rivals[fastest] / seconds}
        if reference:
            bandwidth = reference[1] / reference[0].figures()["median"]
            row |= {"copy_gb_per_s": bandwidth / 1e9, "share": traffic / seconds / bandwidth}
        return row

    def _warm_up(self, idiom: Idiom) -> None:
        """Run one of our idioms until it has the tuned kernels, which are to be timed."""
        work, missing = bound(idiom, _seen(self._described, _generated(self._described))), -1
        while missing != (missing := background.counts.missing):
            launched(work)
            gh.finish_compiling()

    def _enter(
        self, label: str, role: str, who: Contender, idiom: Idiom, originals: Operands | None
    ) -> tuple[Any, ...]:
        """Give an idiom its own operands, and return the results of its first call."""
        if originals is None:
            self._warm_up(idiom)
        works: list[Work] = []
        for _ in range(self._copies):
            if originals is None:
                arrays = _generated(self._described)
            else:
                arrays = {name: who.take(each) for name, each in originals.items()}
            operands = (
                {**self._described, **arrays} if who.donates else _seen(self._described, arrays)
            )
            work = bound(idiom, operands)
            works.append(partial(launched, work) if originals is None else work)
            who.finish()
            start = time.perf_counter()
            returned = works[-1]()
            who.finish()
            seconds = time.perf_counter() - start
        results = _results(self.case, operands, returned)
        written = [operands[name] for name in self.case.written(operands)]
        output = "reused" if written and results[0] is written[0] else "new"
        self.entries[label] = _Entry(
            who.name,
            role,
            Timer(works, who.finish, host_only=self.host_only),
            "donated" if who.donates and written else output,
            None if who.compiles else seconds,
            works,
        )
        return results

    def _enter_others(
        self, us: Contender, peers: Sequence[Contender], ours: Sequence[gh.Array]
    ) -> list[str]:
        """Enter each idiom that gives our result, and return those who vouch for that."""
        for label, idiom in self.case.baselines.items():
            results = self._enter(label, "baseline", us, idiom, None)
            for mine, other in zip(ours, results, strict=True):
                require_agreement(self.case, mine.numpy(), other.numpy())
        # Peers see only throwaway copies, since memory that was shared is handled with more care.
        originals = _generated(self._described) if peers else {}
        shown = [ops.snapshot(each) for each in ours] if peers else []
        self.stream.synchronize()
        disputed = False
        for peer in peers:
            for way, idiom in peer.idioms(self.case, self._described).items():
                label = f"{peer.name} {way}".strip()
                with self._may_fail(label):
                    results = self._enter(label, "peer", peer, idiom, originals)
                    for mine, theirs in zip(shown, results, strict=True):
                        pair = peer.pair(mine, theirs) if peer.pair else (peer.take(mine), theirs)
                        require_agreement(self.case, *pair)
                disputed |= self.problems.get(label, "").startswith(WrongResultError.__name__)
        if agreeing := [label for label, each in self.entries.items() if each.role == "peer"]:
            return agreeing
        if disputed:
            raise WrongResultError(f"no peer agrees with gpuhal: {self.problems}")
        _check_on_host(self.case, self.size)
        return ["host form"]

    @contextmanager
    def _may_fail(self, label: str) -> Iterator[None]:
        """Let a peer's failure cost only its own place in the row."""
        try:
            yield
        except Exception as error:
            if label == OURS:
                raise
            self.entries.pop(label, None)
            self.problems[label] = describe(error)

    def _take_turns(self, rounds: int, copy: Timer | None) -> None:
        on_cpu = self.stream.device.capabilities.kind == "cpu"
        for turn in range(rounds + 1):
            peers = [each.timer for each in self.entries.values() if each.role == "peer"]
            best = min((min(each.samples, default=math.inf) for each in peers), default=math.inf)
            for label, entry in list(self.entries.items()):
                timer = entry.timer
                behind = timer in peers and min(timer.samples, default=0) > _FAR_BEHIND * best
                if timer.has_had_enough() or (behind and not self.host_only):
                    continue
                if on_cpu:
                    settle()
                with self._may_fail(label):
                    timer.take_turn() if turn else timer.calibrate(entry.first_call)
            if copy and turn:
                if turn == 1:
                    copy.samples.clear()
                if on_cpu:
                    settle()
                copy.take_turn()


def describe(error: BaseException) -> str:
    """Return an error as one short line."""
    return " ".join(f"{type(error).__name__}: {error}".split())[:400]
