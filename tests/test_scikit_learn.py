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
