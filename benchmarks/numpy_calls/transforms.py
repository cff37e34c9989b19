"""`linalg` and `fft`."""

from benchmarks.numpy_calls import Call

_FACTORING = "cholesky", "det", "slogdet", "inv", "eigvalsh", "svdvals", "matrix_rank", "cond"

CALLS = [
    *(Call(f"np.linalg.{name}(definite)", divisor=10) for name in (*_FACTORING, "pinv")),
    Call("np.linalg.solve(definite, row)", divisor=10),
    Call("np.linalg.tensorsolve(definite, row)", divisor=10),
    Call("np.linalg.tensorinv(definite, 1)", divisor=10),
    Call("np.linalg.matrix_power(definite, 3)", divisor=10),
    Call("np.linalg.qr(m)", check="result[0] @ result[1]", divisor=10),
    Call("np.linalg.svd(m)", check="result[0] * result[1] @ result[2]", divisor=10),
    Call("np.linalg.eigh(definite)", check="result[0]", divisor=10),
    Call("np.linalg.eig(m)", check="np.sort(abs(result[0]))", divisor=40),
    Call("np.linalg.eigvals(m)", check="np.sort(abs(result))", divisor=40),
    Call("np.linalg.lstsq(tall, tall[:, 0] ** 2)", check="result[0]"),
    "np.linalg.multi_dot([m, m, row])",
    "np.linalg.norm(x)",
    "np.linalg.vector_norm(points, axis=1)",
    "np.linalg.matrix_norm(m, ord=1)",
    *(f"np.fft.{name}(z)" for name in ("fft", "ifft")),
    *(f"np.fft.{name}(x)" for name in ("rfft", "ihfft")),
    *(f"np.fft.{name}(z[: n // 2 + 1])" for name in ("irfft", "hfft")),
    *(f"np.fft.{name}(m)" for name in ("fft2", "ifft2", "rfft2", "irfft2")),
    *(f"np.fft.{name}(cube)" for name in ("fftn", "ifftn", "rfftn", "irfftn")),
    *(f"np.fft.{name}(m)" for name in ("fftshift", "ifftshift")),
]

NOT_TIMED = {
    "It is a form of the function of that name in the main namespace": (
        "linalg.cross linalg.diagonal linalg.matmul linalg.matrix_transpose linalg.outer "
        "linalg.tensordot linalg.trace linalg.vecdot"
    ),
}
