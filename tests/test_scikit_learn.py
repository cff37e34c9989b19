"""scikit-learn as a client of the Array API. SciPy reads its switch on import, hence the child."""

import pytest

from tests.support import run_python

PROGRAM = """
    import numpy as np, sklearn
    from sklearn import metrics, preprocessing
    import gpuhal as gh

    random = np.random.default_rng(0)
    x = random.normal(3, 2, (200, 5)).astype("float32")
    labels, guesses = random.integers(0, 3, (2, 200))
    uses = [
        (lambda a: preprocessing.StandardScaler().fit_transform(a), x),
        (lambda a: preprocessing.MinMaxScaler().fit_transform(a), x),
        (lambda a: preprocessing.MaxAbsScaler().fit_transform(a), x),
        (preprocessing.normalize, x),
        (metrics.r2_score, x[:, 0], x[:, 1]),
        (metrics.mean_squared_error, x, x[::-1]),
        (metrics.mean_absolute_error, x, x[::-1]),
        (metrics.pairwise.cosine_similarity, x, x[:9]),
        (metrics.accuracy_score, labels, guesses),
    ]
    for use, *data in uses:
        want = use(*data)
        with sklearn.config_context(array_api_dispatch=True):
            got = use(*map(gh.asarray, data))
        assert isinstance(got, gh.Array if np.ndim(want) else float), (use, type(got))
        np.testing.assert_allclose(np.asarray(got), want, rtol=1e-5, atol=1e-5)
"""


@pytest.mark.large
def test_scalers_and_metrics_run_on_our_arrays(device):
    done = run_python(PROGRAM, device=device, env={"SCIPY_ARRAY_API": "1"})
    assert done.returncode == 0, done.stderr


CHECKS = """
    import sys, traceback, warnings
    from sklearn.utils import _array_api, all_estimators, estimator_checks, get_tags
    from sklearn.utils._test_common import instance_generator as instances
    from sklearn.utils._testing import SkipTest

    warnings.simplefilter("ignore")
    dtype, *names = sys.argv[1:]
    checks = {estimator_checks.check_array_api_input: ("gpuhal", None, dtype)}
    if hasattr(estimator_checks, "check_array_api_mixed_inputs"):  # since scikit-learn 1.9
        places = [_array_api.NamespaceAndDevice(name, None) for name in ("gpuhal", "numpy")]
        if dtype == "float64":  # these two choose it themselves
            checks[estimator_checks.check_array_api_mixed_inputs] = places
            checks[estimator_checks.check_array_api_same_namespace] = ("gpuhal",)

    def estimators(kind, check):
        try:
            for instance in instances._construct_instances(kind):
                for each in instances._yield_instances_for_check(check, instance):
                    tags, known = get_tags(each), instances._get_expected_failed_checks(each)
                    excused = check.__name__ in known  # scikit-learn itself expects it to fail
                    if tags.array_api_support and tags.input_tags.two_d_array and not excused:
                        yield each
        except SkipTest:  # it has no default arguments
            pass

    passed, failed = set(), set()
    for name, kind in all_estimators():
        for check, arguments in checks.items() if name in names or not names else ():
            for estimator in estimators(kind, check):
                try:
                    check(name, estimator, *arguments)
                    passed.add(name)
                except Exception:
                    failed.add(name)
                    print(estimator, traceback.format_exc(), file=sys.stderr)
    print(*sorted(passed))
    assert passed and passed >= set(names) and not failed, failed
"""


def run_checks(device, *arguments):
    env = {"SCIPY_ARRAY_API": "1"}
    done = run_python(CHECKS, *arguments, device=device, env=env, timeout=3000)
    assert done.returncode == 0, done.stderr


@pytest.mark.large
def test_its_own_checks_pass_for_an_estimator_that_factorises(device):
    run_checks(device, "float32", "Ridge")


@pytest.mark.stress
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_its_own_checks_pass_for_every_estimator_that_takes_the_array_api(device, dtype):
    run_checks(device, dtype)
