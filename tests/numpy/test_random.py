"""`gpuhal.numpy.random` against SciPy's distributions, with fixed seeds.

As in the table of cases, the ops' host forms do the work, but for the tests that are marked wide.
"""

import copy
import inspect
import itertools
import pickle
import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

import gpuhal as gh
from gpuhal.numpy import random

N = 20_000
LEAST_P = 1e-4

CONTINUOUS = [
    ("random", (), stats.uniform()),
    ("standard_normal", (), stats.norm()),
    ("standard_exponential", (), stats.expon()),
    ("standard_cauchy", (), stats.cauchy()),
    ("standard_gamma", (2.5,), stats.gamma(2.5)),
    ("standard_t", (3,), stats.t(3)),
    ("uniform", (-2, 5), stats.uniform(-2, 7)),
    ("normal", (3, 2), stats.norm(3, 2)),
    ("lognormal", (1, 0.5), stats.lognorm(0.5, scale=np.e)),
    ("exponential", (3,), stats.expon(scale=3)),
    ("laplace", (1, 2), stats.laplace(1, 2)),
    ("logistic", (1, 2), stats.logistic(1, 2)),
    ("gumbel", (1, 2), stats.gumbel_r(1, 2)),
    ("rayleigh", (2,), stats.rayleigh(scale=2)),
    ("weibull", (1.5,), stats.weibull_min(1.5)),
    ("pareto", (3,), stats.lomax(3)),
    ("power", (3,), stats.powerlaw(3)),
    ("triangular", (1, 2, 5), stats.triang(0.25, 1, 4)),
    ("wald", (3, 2), stats.invgauss(1.5, scale=2)),
    ("vonmises", (0, 0), stats.uniform(-np.pi, 2 * np.pi)),
    ("vonmises", (0, 2), stats.vonmises(2)),
    ("vonmises", (1, 1e18), stats.norm(1, 1e-9)),
    ("gamma", (0.05, 2), stats.gamma(0.05, scale=2)),
    ("gamma", (1, 2), stats.expon(scale=2)),
    ("gamma", (1e16, 1), stats.norm(1e16, 1e8)),
    ("beta", (2, 3), stats.beta(2, 3)),
    ("beta", (0.02, 0.5), stats.beta(0.02, 0.5)),
    ("chisquare", (3,), stats.chi2(3)),
    ("noncentral_chisquare", (0.5, 3), stats.ncx2(0.5, 3)),
    ("f", (3, 7), stats.f(3, 7)),
    ("noncentral_f", (3, 7, 2), stats.ncf(3, 7, 2)),
    ("poisson", (1e15,), stats.norm(1e15, 1e15**0.5)),
    ("binomial", (10**14, 0.5), stats.norm(5e13, 5e6)),
]
DISCRETE = [
    ("integers", (-3, 7), stats.randint(-3, 7)),
    *(("poisson", (mean,), stats.poisson(mean)) for mean in (0.05, 1, 7.5, 300)),
    *(("binomial", given, stats.binom(*given)) for given in [(1, 0.5), (9, 0.8), (500, 0.003)]),
    ("negative_binomial", (2.5, 0.3), stats.nbinom(2.5, 0.3)),
    ("geometric", (0.2,), stats.geom(0.2)),
    ("hypergeometric", (7, 12, 5), stats.hypergeom(19, 7, 5)),
    ("hypergeometric", (300, 100, 350), stats.hypergeom(400, 300, 350)),
    ("logseries", (0.8,), stats.logser(0.8)),
    ("zipf", (2.2,), stats.zipf(2.2)),
]


@pytest.fixture
def rng():
    with gh.emulation("force"):
        yield random.default_rng(2026)


def each(rows):
    return pytest.mark.parametrize(
        ("name", "given", "law"), rows, ids=[f"{name}{given}" for name, given, _ in rows]
    )


def draws(rng, name, given):
    """Draw with scalar parameters, and then with arrays, which may take another method."""
    yield getattr(rng, name)(*given, size=N).numpy()
    if given:
        yield getattr(rng, name)(gh.full(N, given[0]), *given[1:]).numpy()


def assert_frequencies(counts, chances):
    assert stats.chisquare(counts, np.multiply(chances, np.sum(counts))).pvalue > LEAST_P


def assert_equally_likely(rows, outcomes):
    found, counts = np.unique(rows, axis=0, return_counts=True)
    assert found.tolist() == [list(outcome) for outcome in outcomes]
    assert_frequencies(counts, 1 / len(counts))


@each(CONTINUOUS)
def test_continuous_distributions(rng, name, given, law):
    for values in draws(rng, name, given):
        assert stats.kstest(values.astype(float), law.cdf).pvalue > LEAST_P


@each(DISCRETE)
def test_discrete_distributions(rng, name, given, law):
    edges = np.arange(-5, 400)
    edges = edges[abs(law.cdf(edges) - 0.5) < 0.498]
    for values in draws(rng, name, given):
        assert values.dtype == np.int64
        assert law.pmf(values).all()
        counts = np.bincount(np.searchsorted(edges, values), minlength=edges.size + 1)
        assert_frequencies(counts, np.diff(law.cdf(edges), prepend=0, append=1))


@pytest.mark.wide
@each(CONTINUOUS + DISCRETE)
def test_kernels_give_the_numbers_of_the_host(name, given, law):
    def drawn():
        method = getattr(random.default_rng(1), name)
        return method(*(gh.asarray(x) for x in given), size=50).numpy()

    with gh.emulation("force"):
        expected = drawn()
    np.testing.assert_allclose(drawn(), expected, rtol=1e-11)


def test_a_seed_starts_the_stream_of_gh_random():
    expected = gh.random.Generator(5).uniform(4).tolist()
    assert random.default_rng(5).random(4, "float32").tolist() == expected
    random.seed(5)
    assert random.rand(4, dtype="float32").tolist() == expected


def test_normals_reach_past_tensorflows_bound():
    rng = random.default_rng()
    # This block's first 52 bits make a unit below 1e-7.
    position = {"key": 0, "counter": 5975774}
    words = gh.random.Generator.from_state(**position).uniform(1, dtype="float64")
    rng.bit_generator.state = {**rng.bit_generator.state, "state": position}
    assert words.item() < 1e-7
    radius = np.hypot(*rng.standard_normal(2).tolist())
    assert radius == pytest.approx(np.sqrt(-2 * np.log(words.item())), rel=1e-12)


@pytest.mark.parametrize("kind", ["Generator", "RandomState"])
def test_methods_take_numpys_arguments(kind):
    ours, theirs = getattr(random, kind), getattr(np.random, kind)
    lacking = {"multivariate_hypergeometric", "tomaxint"}
    for name, method in inspect.getmembers(theirs, callable):
        if name[0] != "_" and name not in lacking | {"rand", "randn"}:
            own = inspect.signature(getattr(ours, name)).parameters
            try:
                wanted = inspect.signature(method).parameters
            except ValueError:  # an older NumPy does not say
                continue
            assert [(p.name, p.default) for p in own.values()][: len(wanted)] == [
                (p.name, p.default) for p in wanted.values()
            ]


@pytest.mark.parametrize(
    "call",
    [
        "normal()",
        "normal([0, 1, 2], [[1], [2]])",
        "gamma([1, 2], size=(0, 2))",
        "poisson([[1], [2]], (3, 2, 4))",
        "integers(3)",
        "integers(0, size=0)",
        "integers(2, size=3, dtype=bool)",
        "integers([1, 2], [[5], [6]], dtype='uint8')",
        "standard_gamma([1, 2], dtype='float32')",
        "choice(5)",
        "choice([[1.0, 2, 3], [4, 5, 6]], (4, 5), axis=1)",
        "choice([[1, 2, 3], [4, 5, 6]])",
        "permutation(0)",
        "dirichlet([1, 2, 3], (2, 4))",
        "multinomial([[3], [4]], [[0.2, 0.8], [0.5, 0.5], [1, 0]])",
        "multinomial(3, [1.0], 2)",
        "multivariate_normal([0, 0], [[1, 0], [0, 1]])",
    ],
)
def test_shapes_and_dtypes_are_numpys(rng, call):
    got = eval(f"rng.{call}")
    want = np.asarray(eval(f"np.random.default_rng(0).{call}"))
    assert (got.shape, got.dtype) == (want.shape, want.dtype)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("normal(0, -1)", "scale must not be negative"),
        ("normal(0, gh.asarray([1, -1]))", "scale must not be negative"),
        ("normal([0, 1], size=3)", "loc"),
        ("normal(1j)", "real numbers"),
        ("uniform(2, 1)", "at most high"),
        ("poisson(np.nan)", "lam must be"),
        ("binomial(2.5, 0.5)", "whole number"),
        ("hypergeometric(1, 1, 3)", "nsample"),
        ("integers(3, 3)", "below high"),
        ("integers([0, 4], 4)", "below high"),
        ("integers(257, dtype='uint8')", "high is out of bounds"),
        ("random(2, 'int32')", "float32 or float64"),
        ("choice(3, 4, replace=False)", "cannot take 4 of 3"),
        ("choice(2, p=[0.5, 0.6])", "sum to 1"),
        ("choice(2, 2, False, [1, 0])", "too few"),
        ("multinomial(3, [0.7, 0.7, 0])", "at most 1"),
        ("multivariate_normal([0, 0], [[1, 2], [2, 1]], check_valid='raise')", "semidefinite"),
    ],
)
def test_bad_parameters_are_named(rng, call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        eval(f"rng.{call}")


@pytest.mark.parametrize(
    ("call", "value"),
    [
        ("poisson([0, 0])", 0),
        ("poisson(0, 2)", 0),
        ("binomial(5, [1, 1])", 5),
        ("binomial(0, 0.5, 2)", 0),
        ("hypergeometric([0, 0], [0, 3], [0, 3])", 0),
        ("geometric(1, 2)", 1),
        ("logseries(0, 2)", 1),
        ("zipf(np.inf, 2)", 1),
        ("gamma(0, size=2)", 0),
        ("weibull(0, 2)", 0),
        ("gamma(np.nan, size=2)", np.nan),
        ("gamma(np.inf, size=2)", np.inf),
    ],
)
def test_degenerate_parameters(rng, call, value):
    np.testing.assert_array_equal(eval(f"rng.{call}").numpy(), [value, value])


def test_integers_of_a_wide_range_are_unbiased(rng):
    narrow = rng.integers(3 * 2**30, size=N, dtype="uint32").numpy() >> 30
    wide = rng.integers(gh.full(N, 3 * 2**62, "uint64"), dtype="uint64").numpy() >> 62
    whole = rng.integers([-(2**63)] * N, 2**63 - 1, endpoint=True).numpy() >> 62
    assert_equally_likely(narrow[:, None], [[0], [1], [2]])
    assert_equally_likely(wide[:, None], [[0], [1], [2]])
    assert_equally_likely(whole[:, None], [[-2], [-1], [0], [1]])


def test_every_order_is_equally_likely(rng):
    rows = rng.permuted(np.tile(np.arange(4), (N, 1)), axis=1)
    assert_equally_likely(rows.numpy(), itertools.permutations(range(4)))


@pytest.mark.parametrize("make", [gh.asarray, np.array, np.ndarray.tolist])
def test_shuffling_keeps_the_rows(rng, make):
    rows = np.arange(40).reshape(20, 2)
    rng.shuffle(shuffled := make(rows))
    assert np.asarray(shuffled).tolist() != rows.tolist()
    assert sorted(np.asarray(shuffled).tolist()) == rows.tolist()


def test_choices_follow_their_weights(rng):
    counts = np.bincount(rng.choice(5, N, p=[0, 0.2, 0, 0.8, 0]).numpy(), minlength=5)
    assert not counts[::2].any()
    assert_frequencies(counts[1::2], [0.2, 0.8])
    weights = np.repeat([1, 3], N) / (4 * N)
    chosen = rng.choice(2 * N, 400, replace=False, p=weights).numpy()
    assert len(set(chosen)) == 400
    assert_frequencies(np.bincount(chosen // N), [0.25, 0.75])


@pytest.mark.parametrize("population", [2000, 8000, 10**15])
def test_choices_without_replacement_are_distinct_and_even(rng, population):
    chosen = rng.choice(population, 1000, replace=False).numpy()
    assert len(set(chosen)) == 1000
    for part in chosen, chosen[:200]:
        assert stats.kstest(part / population, "uniform").pvalue > LEAST_P


def test_distributions_of_vectors(rng):
    shares = rng.dirichlet([0.5, 2, 3], N).numpy()
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    assert stats.kstest(shares[:, 1], stats.beta(2, 3.5).cdf).pvalue > LEAST_P
    counts = rng.multinomial(6, [0.1, 0.2, 0.3, 0.15, 0], 2000).numpy()
    assert (counts.sum(axis=1) == 6).all()
    assert_frequencies(counts.sum(axis=0), [0.1, 0.2, 0.3, 0.15, 0.25])
    for method in "svd", "cholesky":
        points = rng.multivariate_normal([1, 2], [[4, -1], [-1, 2]], N, method=method).numpy()
        assert stats.kstest(points @ [1, 2], stats.norm(5, 8**0.5).cdf).pvalue > LEAST_P


def test_out_is_filled(rng):
    for method in rng.random, rng.standard_exponential, lambda out: rng.standard_gamma(2, out=out):
        out = gh.zeros(5)
        assert method(out=out) is out
        assert (out.numpy() > 0).all()


def test_state_is_saved_and_copied(rng):
    rng.random(3)
    twins = [copy.deepcopy(rng), pickle.loads(pickle.dumps(rng))]
    expected = rng.random(3).tolist()
    assert [twin.random(3).tolist() for twin in twins] == [expected, expected]
    state = random.get_state()
    first = random.randn(2).tolist()
    random.set_state(state)
    assert random.randn(2).tolist() == first
    seeds = [None, None, 2**80, [1, 2], random.SeedSequence(3), *rng.spawn(2)]
    assert len({random.default_rng(seed).random().item() for seed in seeds}) == len(seeds)


@pytest.mark.host_only
def test_a_new_process_reads_the_pickle():
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer))"
    stored = pickle.dumps(random.default_rng(0))
    assert b"Philox" in subprocess.check_output([sys.executable, "-c", code], input=stored)
