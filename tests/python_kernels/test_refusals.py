"""What Python allows and a kernel cannot do is refused, at the line that says `# here`."""

import pytest

import gpuhal as gh
from tests.python_kernels.oracle import from_text

pytestmark = pytest.mark.host_only

LOOP = "for i in gh.parallel(len(a)):"
CASES = {
    "carry a value": f"t = 0\n{LOOP}\n  t += a[i]  # here",
    "carry a value from": f"t = 0\n{LOOP}\n  a[i] = t  # here\n  t = a[i]",
    "each iteration has its own": f"{LOOP}\n  t = a[i]\nu = t  # here",
    "made outside": f"t = np.zeros(2)\n{LOOP}\n  t[0] = 1  # here",
    "may be int32 or float32": f"{LOOP}\n  t = a[i]\n  if i: t = n[i]\n  a[i] = t  # here",
    "may be int32 or float64": f"{LOOP}\n  t = n[i]\n  while t > 1:  # here\n    t /= 2",
    "not set on every path": f"{LOOP}\n  if i: t = 1\n  a[i] = t  # here",
    "depends on the path": f"{LOOP}\n  t = a if i else n  # here",
    "`break` cannot": f"{LOOP}\n  if a[i]: break  # here",
    "`return` cannot": f"{LOOP}\n  if a[i]: return  # here",
    "cannot return a value": f"{LOOP}\n  a[i] = 1\nreturn 1  # here",
    "only inside a gh.parallel": f"a[0] = 1  # here\n{LOOP}\n  pass",
    "is read outside": f"t = a[0]  # here\n{LOOP}\n  a[i] /= t",
    "in no other loop": f"{LOOP}\n  for j in gh.parallel(2):  # here\n    pass",
    "under an `if`": f"if len(a):  # here\n  {LOOP}\n    pass",
    "by another iteration": f"{LOOP}\n  if i > 0: a[i] = a[i - 1]  # here",
    "several iterations write": f"{LOOP}\n  a[0] = n[i]  # here",
    "several iterations write one": f"{LOOP}\n  if n[i] > a[0]: a[0] = n[i]  # here",
    "in a later loop": f"{LOOP}\n  a[n[0]] = 1\n  n[0] += 1  # here",
    "64 bits": f"{LOOP}\n  n[i] = 11**19 % 1009  # here",
    "64 bits, and": f"{LOOP}\n  n[i] = 9**9**9  # here",
    "out of range for int32": f"{LOOP}\n  n[i] += 2**31  # here",
    "division by zero": f"{LOOP}\n  n[i] = i // 0  # here",
    "negative power": f"{LOOP}\n  n[i] = n[i] ** -1  # here",
    "must be an integer": f"{LOOP}\n  a[i / 2] = 1  # here",
    "has 1 axes": f"{LOOP}\n  a[i, 0] = 1  # here",
    "cannot slice": f"{LOOP}\n  a[i:] = 1  # here",
    "computes on elements": f"{LOOP}\n  t = a + 1  # here",
    "one element at a time": f"{LOOP}\n  a[()] = 1  # here",
    "complex number cannot": f"{LOOP}\n  a[i] = 1j  # here",
    "not defined": f"{LOOP}\n  a[i] = math.sqr(2)  # here",
    "op is not defined": f"{LOOP}\n  a[i] = a[i] & 1  # here",
    "cannot be called": f"{LOOP}\n  a[i] = sorted(a)  # here",
    "cannot change": f"{LOOP}\n  t = [0, 0]\n  t[0] = 1  # here",
    "must be a constant": f"{LOOP}\n  t = np.zeros(len(a))  # here",
    "not an expression": f"{LOOP}\n  t = [k for k in a]  # here",
    "kind of statement": f"{LOOP}\n  raise ValueError  # here",
    "cannot recurse": f"{LOOP}\n  f(a, n)  # here",
    'emulation\\("force"\\)': f"{LOOP}\n  print(i)  # here",
}


@pytest.mark.parametrize("message", CASES)
def test_a_refusal_names_the_users_line(message):
    lines = ["def f(a, n):", *("  " + each for each in CASES[message].split("\n"))]
    number = next(k for k, each in enumerate(lines, 1) if "# here" in each)
    kernel = from_text("\n".join(lines))
    with pytest.raises(gh.CompileError, match=rf"^f: <.*>:{number}: .*{message}.*\n.*# here"):
        kernel(gh.zeros(4, "float32"), gh.zeros(4, "int32"))


def _half(x):
    return x.half


def test_a_refusal_in_a_helper_names_the_call_too():
    @gh.kernel
    def f(a):
        for i in gh.parallel(1):
            a[i] = _half(a[i])

    with pytest.raises(gh.CompileError, match=r"(?s)^_half: .*x\.half.*called here.*= _half"):
        f(gh.zeros(1, "float32"))


def test_what_is_no_kernel():
    with pytest.raises(TypeError, match="written with `def`"):
        gh.kernel(print)
    with pytest.raises(gh.CompileError, match="plain `def`"):
        gh.kernel(lambda: None)
    with pytest.raises(gh.CompileError, match=r"needs a `for ... in gh.parallel"):
        gh.kernel(_half)(1)
    with pytest.raises(TypeError, match="_half: missing a required argument: 'x'"):
        gh.kernel(_half)()
    exec("def f(): pass", names := {})
    with pytest.raises(gh.CompileError, match="source cannot be read"):
        gh.kernel(names["f"])


@pytest.mark.parametrize(
    "body",
    [
        "for i in gh.parallel(2): a[i] = a[i + 2]",
        "for i in gh.parallel(range(1, 3)):\n    if i % 2: a[i] = a[i - 1] + a[i + 1]",
        "for i in gh.parallel(2): a[2 * i] = a[2 * i + 1]",
        "for i in gh.parallel(4):\n    if a[i] < 0: n[0] = 1",
        "for i in gh.parallel(4):\n    if i == 0: n[0] = a[i]",
    ],
)
def test_iterations_that_keep_apart_are_not_refused(body):
    kernel, a = from_text(f"def f(a, n):\n  {body}"), gh.ones(4, "float32")
    with gh.emulation("force"):
        kernel(a, gh.zeros(1, "int32"))
    assert a.numpy().min() == 1


def test_an_update_by_a_helper_that_writes_the_same_array():
    kernel = from_text(
        "def reset(a, i):\n  a[i] = 9\n  return 1\n"
        "def f(a):\n  for i in gh.parallel(1):\n    a[i] += reset(a, i)"
    )
    with pytest.raises(gh.CompileError, match=r":6: .*a statement of its own"):
        kernel(gh.zeros(1, "int32"))


class _Settings:
    scale = 2

    def __call__(self):
        pass


@pytest.mark.parametrize("settings", [_Settings, _Settings()], ids=["class", "callable"])
def test_an_attribute_that_could_go_stale_is_refused(settings):
    @gh.kernel
    def given(out, owner):
        for i in gh.parallel(1):
            out[i] = owner.scale

    @gh.kernel
    def renamed(out):
        owner = settings
        for i in gh.parallel(1):
            out[i] = owner.scale

    with pytest.raises(gh.CompileError, match=r"`scale` .* could change"):
        given(gh.zeros(1, "int32"), settings)
    with pytest.raises(gh.CompileError, match=r"`scale` .* could change"):
        renamed(gh.zeros(1, "int32"))
