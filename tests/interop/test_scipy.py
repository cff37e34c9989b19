"""SciPy's Array API functions, given our arrays. It reads its switch on import, hence the child."""

import pytest

from tests.support import run_python

PROGRAM = """
    import numpy as np
    from scipy import cluster, fft, integrate, signal, special, stats
    import gpuhal as gh

    m = np.random.default_rng(0).uniform(0.1, 1, (6, 8))
    uses = [
        *("special.softmax(m, axis=1)", "special.logsumexp(m)", "stats.zscore(m)", "stats.skew(m)"),
        *("stats.pearsonr(m[0], m[1]).statistic", "stats.ttest_ind(m[0], m[1]).pvalue"),
        *("stats.entropy(m)", "fft.rfft2(m)", "signal.fftconvolve(m[0], m[1])"),
        *("integrate.trapezoid(m)", "cluster.vq.whiten(m)"),
    ]
    for use in uses:
        with gh.emulation("force"):  # their kernels have tests of their own
            got = eval(use, globals(), {"m": gh.asarray(m)})
        assert isinstance(got, gh.Array), (use, type(got))
        np.testing.assert_allclose(got.numpy(), eval(use), rtol=0, atol=1e-12, err_msg=use)
"""


@pytest.mark.host_only
def test_results_are_numpys_and_stay_on_the_device():
    done = run_python(PROGRAM, env={"SCIPY_ARRAY_API": "1"})
    assert done.returncode == 0, done.stderr
