"""The distributions that `Generator` and `RandomState` share."""

# A parameter is an array or a scalar, so an expression over it has no static type.
# mypy: disable-error-code="no-any-return"

import warnings
from typing import Any

import numpy as np

import gpuhal as gh
from gpuhal.arrays.array import Array
from gpuhal.dispatch import operands
from gpuhal.dispatch.registry import levels_to_user
from gpuhal.numpy.random import rejection
from gpuhal.numpy.random.parameters import (
    CHANCE,
    COUNT,
    MEAN_COUNT,
    NOT_NEGATIVE,
    POSITIVE,
    PROBABILITY,
    Range,
    distribution,
    real,
    refuse,
    shape_of,
)
from gpuhal.numpy.random.streams import Philox, Stream
from gpuhal.runtime import dtypes, layout
from gpuhal.runtime.view import Shape


class Distributions:
    """Each method is NumPy's of that name. Parameters may be arrays, which broadcast."""

    _bits: Philox

    @property
    def _stream(self) -> Stream:
        return self._bits._stream

    def _unit(self, shape: Shape) -> Array:
        return rejection.unit(self._stream, shape)

    def _open_unit(self, shape: Shape) -> Array:
        return rejection.open_unit(self._stream, shape)

    def _exponential(self, shape: Shape) -> Array:
        return -gh.log(self._open_unit(shape))

    def _gamma(self, order: Any, shape: Shape) -> Array:
        return rejection.gamma(self._stream, shape, order)

    def _noncentral(self, df: Any, nonc: Any, shape: Shape) -> Array:
        return 2 * self._gamma(df / 2 + rejection.poisson(self._stream, shape, nonc / 2), shape)

    def bytes(self, length: int) -> bytes:
        """Return random bytes, on the host."""
        count = layout.integer(length, "bytes: length")
        return self._stream.bits((count,), dtype="uint8").numpy().tobytes()

    def random(self, size: Any = None, dtype: Any = np.float64, out: Array | None = None) -> Array:
        """Draw uniformly from [0, 1)."""
        shape, kind = _floats("random", size, dtype, out)
        return self._stream.uniform(shape, dtype=kind, out=out)

    def standard_normal(
        self, size: Any = None, dtype: Any = np.float64, out: Array | None = None
    ) -> Array:
        """Draw from the normal distribution of mean 0 and deviation 1."""
        shape, kind = _floats("standard_normal", size, dtype, out)
        return self._stream.normal(shape, dtype=kind, out=out)

    def standard_exponential(
        self,
        size: Any = None,
        dtype: Any = np.float64,
        method: str = "zig",
        out: Array | None = None,
    ) -> Array:
        """Draw from the exponential distribution of mean 1. Either `method` is inversion."""
        if method not in ("zig", "inv"):
            raise ValueError(f"standard_exponential: method is 'zig' or 'inv', got {method!r}")
        shape, kind = _floats("standard_exponential", size, dtype, out)
        units = self._stream.uniform(shape, dtype=kind, out=out)
        return gh.negative(gh.log1p(-units), out=out)

    def standard_gamma(
        self, shape: Any, size: Any = None, dtype: Any = np.float64, out: Array | None = None
    ) -> Array:
        """Draw from the gamma distribution of scale 1."""
        extents, kind = _floats("standard_gamma", size, dtype, out)
        with operands.context_for("standard_gamma", shape, out).device:
            drawn = self.gamma(shape, size=size if out is None else extents)
        return gh.positive(drawn.astype(kind, copy=False), out=out)

    @distribution()
    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Array:
        """Draw uniformly from `low` up to `high`."""
        if not np.all(np.isfinite(high - low)):
            raise OverflowError("uniform: the range from low to high must be finite")
        return low + (high - low) * self._unit(size)

    @distribution(scale=NOT_NEGATIVE)
    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Array:
        """Draw from the normal distribution."""
        return loc + scale * self.standard_normal(size)

    @distribution(sigma=NOT_NEGATIVE)
    def lognormal(self, mean: Any = 0.0, sigma: Any = 1.0, size: Any = None) -> Array:
        """Draw numbers whose logarithms are normal."""
        return gh.exp(mean + sigma * self.standard_normal(size))

    @distribution(scale=NOT_NEGATIVE)
    def exponential(self, scale: Any = 1.0, size: Any = None) -> Array:
        """Draw from the exponential distribution."""
        return scale * self._exponential(size)

    @distribution(scale=NOT_NEGATIVE)
    def laplace(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Array:
        """Draw from the double exponential distribution."""
        signed = 2 * self._open_unit(size) - 1
        return loc + scale * gh.copysign(gh.log1p(-abs(signed)), signed)

    @distribution(scale=NOT_NEGATIVE)
    def logistic(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Array:
        """Draw from the logistic distribution."""
        u = self._open_unit(size)
        return loc + scale * gh.log(u / (1 - u))

    @distribution(scale=NOT_NEGATIVE)
    def gumbel(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Array:
        """Draw from Gumbel's distribution of maxima."""
        return loc - scale * gh.log(self._exponential(size))

    @distribution(scale=NOT_NEGATIVE)
    def rayleigh(self, scale: Any = 1.0, size: Any = None) -> Array:
        """Draw from Rayleigh's distribution."""
        return scale * gh.sqrt(2 * self._exponential(size))

    @distribution(a=NOT_NEGATIVE)
    def weibull(self, a: Any, size: Any = None) -> Array:
        """Draw from Weibull's distribution."""
        return gh.where(a == 0, 0.0, self._exponential(size) ** (1 / a))

    @distribution(a=POSITIVE)
    def pareto(self, a: Any, size: Any = None) -> Array:
        """Draw from the Pareto II, or Lomax, distribution."""
        return gh.expm1(self._exponential(size) / a)

    @distribution(a=POSITIVE)
    def power(self, a: Any, size: Any = None) -> Array:
        """Draw from 0 to 1, with the density `a x^(a - 1)`."""
        return gh.exp(-self._exponential(size) / a)

    @distribution()
    def standard_cauchy(self, size: Any = None) -> Array:
        """Draw from Cauchy's distribution."""
        return gh.tan(np.pi * (self._open_unit(size) - 0.5))

    @distribution()
    def triangular(self, left: Any, mode: Any, right: Any, size: Any = None) -> Array:
        """Draw from the triangular distribution."""
        wrong = (left > mode) | (mode > right) | (left == right)
        refuse(wrong, "triangular: mode must be from left to right, and those must differ")
        u, base = self._unit(size), right - left
        rising = left + gh.sqrt(u * (mode - left) * base)
        falling = right - gh.sqrt((1 - u) * (right - mode) * base)
        return gh.where(u * base <= mode - left, rising, falling)

    @distribution(mean=POSITIVE, scale=POSITIVE)
    def wald(self, mean: Any, scale: Any, size: Any = None) -> Array:
        """Draw from the inverse Gaussian distribution."""
        y = gh.square(self.standard_normal(size)) * (mean / (2 * scale))
        ratio = 1 + y + gh.sqrt(y * (y + 2))
        return gh.where(self._unit(size) * (1 + ratio) <= ratio, mean / ratio, mean * ratio)

    @distribution(kappa=NOT_NEGATIVE)
    def vonmises(self, mu: Any, kappa: Any, size: Any = None) -> Array:
        """Draw angles from -pi to pi, from von Mises's distribution."""
        angle = rejection.von_mises(self._stream, size, kappa) + mu
        return angle - 2 * np.pi * gh.round(angle / (2 * np.pi))

    @distribution(shape=NOT_NEGATIVE, scale=NOT_NEGATIVE)
    def gamma(self, shape: Any, scale: Any = 1.0, size: Any = None) -> Array:
        """Draw from the gamma distribution."""
        return scale * self._gamma(shape, size)

    @distribution(a=POSITIVE, b=POSITIVE)
    def beta(self, a: Any, b: Any, size: Any = None) -> Array:
        """Draw from the beta distribution."""
        first, second = (rejection.log_gamma(self._stream, size, order) for order in (a, b))
        return 1 / (1 + gh.exp(second - first))

    @distribution(df=POSITIVE)
    def chisquare(self, df: Any, size: Any = None) -> Array:
        """Draw from the chi-square distribution."""
        return 2 * self._gamma(df / 2, size)

    @distribution(df=POSITIVE, nonc=MEAN_COUNT)
    def noncentral_chisquare(self, df: Any, nonc: Any, size: Any = None) -> Array:
        """Draw from the noncentral chi-square distribution."""
        return self._noncentral(df, nonc, size)

    @distribution(dfnum=POSITIVE, dfden=POSITIVE)
    def f(self, dfnum: Any, dfden: Any, size: Any = None) -> Array:
        """Draw from Fisher's F distribution."""
        return self._gamma(dfnum / 2, size) * dfden / (self._gamma(dfden / 2, size) * dfnum)

    @distribution(dfnum=POSITIVE, dfden=POSITIVE, nonc=MEAN_COUNT)
    def noncentral_f(self, dfnum: Any, dfden: Any, nonc: Any, size: Any = None) -> Array:
        """Draw from the noncentral F distribution."""
        above = self._noncentral(dfnum, nonc, size) * dfden
        return above / (2 * self._gamma(dfden / 2, size) * dfnum)

    @distribution(df=POSITIVE)
    def standard_t(self, df: Any, size: Any = None) -> Array:
        """Draw from Student's t distribution."""
        return self.standard_normal(size) * gh.sqrt(df / 2 / self._gamma(df / 2, size))

    @distribution(lam=MEAN_COUNT)
    def poisson(self, lam: Any = 1.0, size: Any = None) -> Array:
        """Draw from Poisson's distribution."""
        return rejection.poisson(self._stream, size, lam).astype("int64")

    @distribution(n=COUNT, p=PROBABILITY)
    def binomial(self, n: Any, p: Any, size: Any = None) -> Array:
        """Draw the number of successes in `n` trials."""
        return rejection.binomial(self._stream, size, n, p).astype("int64")

    @distribution(n=POSITIVE, p=CHANCE)
    def negative_binomial(self, n: Any, p: Any, size: Any = None) -> Array:
        """Draw the number of failures before `n` successes."""
        means = self._gamma(n, size) * ((1 - p) / p)
        refuse(MEAN_COUNT.excludes(means), "negative_binomial: n is too large or p too small")
        return rejection.poisson(self._stream, size, means).astype("int64")

    @distribution(p=CHANCE)
    def geometric(self, p: Any, size: Any = None) -> Array:
        """Draw the number of trials up to the first success."""
        return gh.maximum(gh.ceil(self._exponential(size) / -np.log1p(-p)), 1).astype("int64")

    @distribution(ngood=COUNT, nbad=COUNT, nsample=COUNT)
    def hypergeometric(self, ngood: Any, nbad: Any, nsample: Any, size: Any = None) -> Array:
        """Draw the number of good items in a sample that is taken without replacement."""
        refuse(nsample > ngood + nbad, "hypergeometric: nsample must be at most ngood + nbad")
        return rejection.hypergeometric(self._stream, size, ngood, nbad, nsample).astype("int64")

    @distribution(p=Range("must be from 0 to below 1", lambda p: ~((p >= 0) & (p < 1))))
    def logseries(self, p: Any, size: Any = None) -> Array:
        """Draw from the logarithmic series distribution, which is a mixture of geometric ones."""
        failure = -gh.expm1(np.log1p(-p) * self._open_unit(size))
        return gh.floor(1 - self._exponential(size) / gh.log(failure)).astype("int64")

    @distribution(a=Range("must be above 1", lambda a: ~(a > 1)))
    def zipf(self, a: Any, size: Any = None) -> Array:
        """Draw from the zeta distribution."""
        return rejection.zipf(self._stream, size, np.minimum(a, 1e4))

    def dirichlet(self, alpha: Any, size: Any = None) -> Array:
        """Draw vectors that sum to 1, from Dirichlet's distribution."""
        with operands.context_for("dirichlet", alpha).device:
            orders = real(alpha, "dirichlet: alpha")
            if orders.ndim != 1:
                raise ValueError(f"dirichlet: alpha must be a vector, got shape {orders.shape}")
            wrong = gh.any(~(orders >= 0)) | gh.all(orders == 0)
            refuse(wrong, "dirichlet: alpha must not be negative, NaN or all 0")
            shape = shape_of("dirichlet", size) + orders.shape
            logs = rejection.log_gamma(self._stream, shape, orders)
            shares = gh.exp(logs - gh.max(logs, axis=-1, keepdims=True))
            return shares / gh.sum(shares, axis=-1, keepdims=True)

    def multinomial(self, n: Any, pvals: Any, size: Any = None) -> Array:
        """Draw how often each outcome occurs in `n` trials. The last takes what chance is left."""
        with operands.context_for("multinomial", n, pvals).device:
            trials, chances = real(n, "multinomial: n"), real(pvals, "multinomial: pvals")
            if not chances.ndim or not (outcomes := chances.shape[-1]):
                raise ValueError("multinomial: pvals must have a last axis that is not empty")
            refuse(COUNT.excludes(trials), f"multinomial: n {COUNT.description}")
            refuse(PROBABILITY.excludes(chances), f"multinomial: pvals {PROBABILITY.description}")
            rest = 1 - gh.sum(chances[..., :-1], axis=-1, keepdims=True)
            refuse(rest < -1e-12, "multinomial: the sum of pvals[:-1] must be at most 1")
            shape = shape_of("multinomial", size, n=trials.shape, pvals=chances.shape[:-1])
            # The outcomes are the leaves of a binary tree, and each level splits its counts.
            spare = gh.zeros((*rest.shape[:-1], 2 ** (outcomes - 1).bit_length() - outcomes))
            levels = [gh.concat([chances[..., :-1], gh.maximum(rest, 0), spare], axis=-1)]
            while levels[-1].shape[-1] > 1:
                levels.append(levels[-1][..., ::2] + levels[-1][..., 1::2])
            counts = gh.full(shape, trials)[..., None]
            for whole, halves in zip(levels[::-1], levels[-2::-1], strict=False):
                share = gh.where(whole > 0, halves[..., ::2] / whole, 0.0)
                first = rejection.binomial(self._stream, counts.shape, counts, share)
                counts = gh.stack([first, counts - first], axis=-1)
                counts = counts.reshape(*shape, halves.shape[-1])
            return counts[..., :outcomes].astype("int64")

    def multivariate_normal(
        self,
        mean: Any,
        cov: Any,
        size: Any = None,
        check_valid: str = "warn",
        tol: float = 1e-8,
        *,
        method: str = "svd",
    ) -> Array:
        """Draw normal vectors of a mean and a covariance.

        For "svd" and "eigh" the factor is the symmetric square root, which unlike the eigenvectors
        is the same with every platform's library.
        """
        op = "multivariate_normal"
        if method not in ("svd", "eigh", "cholesky"):
            raise ValueError(f"{op}: method is 'svd', 'eigh' or 'cholesky', got {method!r}")
        if check_valid not in ("warn", "raise", "ignore"):
            raise ValueError(f"{op}: check_valid is 'warn', 'raise' or 'ignore', not {check_valid}")
        with operands.context_for(op, mean, cov).device:
            centre, matrix = real(mean, f"{op}: mean"), real(cov, f"{op}: cov")
            if centre.ndim != 1 or matrix.shape != centre.shape * 2:
                shapes = f"{centre.shape} and {matrix.shape}"
                raise ValueError(f"{op}: mean and cov must have shapes (n,) and (n, n): {shapes}")
            normals = self.standard_normal(shape_of(op, size) + centre.shape)
            if method == "cholesky":
                return centre + normals @ gh.linalg.cholesky(matrix).T
            values, vectors = gh.linalg.eigh(matrix)
            root = (vectors * gh.sqrt(abs(values))) @ vectors.T
            if check_valid != "ignore" and not np.allclose(root @ root, matrix, tol, tol):
                message = f"{op}: cov is not symmetric positive-semidefinite"
                if check_valid == "raise":
                    raise ValueError(message)
                warnings.warn(message, RuntimeWarning, stacklevel=levels_to_user())
            return centre + normals @ root


def _floats(op: str, size: Any, dtype: Any, out: Array | None) -> tuple[Shape, dtypes.DType]:
    kind = dtypes.supported(dtype, op)
    if kind.name not in ("float32", "float64"):
        raise TypeError(f"{op}: dtype must be float32 or float64, got {kind}")
    if out is None:
        return shape_of(op, size), kind
    target = operands.writable(out, f"{op}: out")
    shape = shape_of(op, target.shape if size is None else size)
    operands.output(out, target.context, shape, kind, op)
    return shape, kind
