"""The legacy functions, which are the methods of one `RandomState`."""

from gpuhal.numpy.random.legacy import RandomState

_global = RandomState()


def get_random_state() -> RandomState:
    """Return the `RandomState` whose methods this module's functions are, as CuPy does."""
    return _global


def set_random_state(rs: RandomState) -> None:
    """Have this module's functions draw from the stream of `rs`, as CuPy does."""
    if not isinstance(rs, RandomState):
        raise TypeError(f"set_random_state: expected gpuhal's RandomState, got {rs!r}")
    _global._bits = rs._bits


beta = _global.beta
binomial = _global.binomial
bytes = _global.bytes
chisquare = _global.chisquare
choice = _global.choice
dirichlet = _global.dirichlet
exponential = _global.exponential
f = _global.f
gamma = _global.gamma
geometric = _global.geometric
get_state = _global.get_state
gumbel = _global.gumbel
hypergeometric = _global.hypergeometric
laplace = _global.laplace
logistic = _global.logistic
lognormal = _global.lognormal
logseries = _global.logseries
multinomial = _global.multinomial
multivariate_normal = _global.multivariate_normal
negative_binomial = _global.negative_binomial
noncentral_chisquare = _global.noncentral_chisquare
noncentral_f = _global.noncentral_f
normal = _global.normal
pareto = _global.pareto
permutation = _global.permutation
poisson = _global.poisson
power = _global.power
rand = _global.rand
randint = _global.randint
randn = _global.randn
random = _global.random
random_integers = _global.random_integers
random_sample = _global.random_sample
rayleigh = _global.rayleigh
seed = _global.seed
set_state = _global.set_state
shuffle = _global.shuffle
standard_cauchy = _global.standard_cauchy
standard_exponential = _global.standard_exponential
standard_gamma = _global.standard_gamma
standard_normal = _global.standard_normal
standard_t = _global.standard_t
triangular = _global.triangular
uniform = _global.uniform
vonmises = _global.vonmises
wald = _global.wald
weibull = _global.weibull
zipf = _global.zipf
ranf = sample = random_sample
