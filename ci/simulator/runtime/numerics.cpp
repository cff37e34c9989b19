#include "numerics.h"

#include <algorithm>
#include <limits>
#include <numeric>

namespace sim::numerics {
namespace {

constexpr int most_sweeps = 60;
constexpr Real negligible = 8 * std::numeric_limits<Real>::epsilon();

Matrix identity(long rows, long columns) {
    Matrix result{rows, columns};
    for (long i = 0; i < std::min(rows, columns); ++i) result(i, i) = 1;
    return result;
}

// Multiply the columns of `a` from `first` on by the k-th Householder reflector.
void reflect(Matrix &reflectors, long k, Number tau, Matrix &a, long first) {
    for (long j = first; j < a.columns; ++j) {
        Number sum = a(k, j);
        for (long i = k + 1; i < a.rows; ++i) sum += conj(reflectors(i, k)) * a(i, j);
        a(k, j) -= tau * sum;
        for (long i = k + 1; i < a.rows; ++i) a(i, j) -= tau * sum * reflectors(i, k);
    }
}

Number dot(Matrix &a, long p, long q) {
    Number sum = 0;
    for (long i = 0; i < a.rows; ++i) sum += conj(a(i, p)) * a(i, q);
    return sum;
}

// One-sided Jacobi: rotate the columns of `a` until they are orthogonal, and return the rotation.
Matrix orthogonalise(Matrix &a) {
    Matrix v = identity(a.columns, a.columns);
    bool rotated = true;
    for (int sweep = 0; rotated && sweep < most_sweeps; ++sweep) {
        rotated = false;
        for (long q = 1; q < a.columns; ++q) {
            for (long p = 0; p < q; ++p) {
                const Real pp = dot(a, p, p).real(), qq = dot(a, q, q).real();
                const Number pq = dot(a, p, q);
                if (!(abs(pq) > negligible * std::sqrt(pp * qq))) continue;
                rotated = true;
                const Real zeta = (qq - pp) / (2 * abs(pq));
                const Real t =
                    std::copysign(1, zeta) / (std::abs(zeta) + std::hypot(Real(1), zeta));
                const Real c = 1 / std::hypot(Real(1), t);
                const Number s = c * t * pq / abs(pq);
                for (Matrix *each : {&a, &v}) {
                    for (long i = 0; i < each->rows; ++i) {
                        const Number x = (*each)(i, p), y = (*each)(i, q);
                        (*each)(i, p) = c * x - conj(s) * y;
                        (*each)(i, q) = s * x + c * y;
                    }
                }
            }
        }
    }
    return v;
}

// Sort the columns of both by the norms of those of `a`, and return these.
Vector sort_by_norm(Matrix &a, Matrix &v, bool rising) {
    Vector norms(a.columns);
    for (long j = 0; j < a.columns; ++j) norms[j] = std::sqrt(dot(a, j, j).real());
    for (long j = 0; j < a.columns; ++j) {
        long best = j;
        for (long k = j + 1; k < a.columns; ++k)
            if ((norms[k].real() < norms[best].real()) == rising) best = k;
        std::swap(norms[j], norms[best]);
        for (Matrix *each : {&a, &v})
            for (long i = 0; i < each->rows; ++i) std::swap((*each)(i, j), (*each)(i, best));
    }
    return norms;
}

}  // namespace

Matrix transposed(Matrix a, bool conjugate) {
    Matrix result{a.columns, a.rows};
    for (long j = 0; j < a.columns; ++j)
        for (long i = 0; i < a.rows; ++i) result(j, i) = conjugate ? conj(a(i, j)) : a(i, j);
    return result;
}

Matrix product(Matrix &a, Matrix &b) {
    Matrix c{a.rows, b.columns};
    for (long j = 0; j < c.columns; ++j)
        for (long k = 0; k < a.columns; ++k)
            for (long i = 0; i < c.rows; ++i) c(i, j) += a(i, k) * b(k, j);
    return c;
}

int potrf(Matrix &a) {
    for (long j = 0; j < a.columns; ++j) {
        for (long k = 0; k < j; ++k)
            for (long i = j; i < a.rows; ++i) a(i, j) -= a(i, k) * conj(a(j, k));
        if (!(a(j, j).real() > 0)) return int(j + 1);
        a(j, j) = std::sqrt(a(j, j).real());
        for (long i = j + 1; i < a.rows; ++i) a(i, j) /= a(j, j).real();
    }
    return 0;
}

int getrf(Matrix &a, int *pivots) {
    int info = 0;
    for (long k = 0; k < std::min(a.rows, a.columns); ++k) {
        long best = k;
        for (long i = k + 1; i < a.rows; ++i)
            if (norm(a(i, k)) > norm(a(best, k))) best = i;
        pivots[k] = int(best + 1);
        for (long j = 0; j < a.columns; ++j) std::swap(a(k, j), a(best, j));
        if (a(k, k) == Real(0)) {
            info = info ? info : int(k + 1);
            continue;
        }
        for (long i = k + 1; i < a.rows; ++i) a(i, k) /= a(k, k);
        for (long j = k + 1; j < a.columns; ++j)
            for (long i = k + 1; i < a.rows; ++i) a(i, j) -= a(i, k) * a(k, j);
    }
    return info;
}

void getrs(Matrix &lu, const int *pivots, Matrix &b) {
    for (long j = 0; j < b.columns; ++j) {
        for (long k = 0; k < b.rows; ++k) std::swap(b(k, j), b(pivots[k] - 1, j));
        for (long k = 0; k < b.rows; ++k)
            for (long i = k + 1; i < b.rows; ++i) b(i, j) -= lu(i, k) * b(k, j);
        for (long k = b.rows - 1; k >= 0; --k) {
            b(k, j) /= lu(k, k);
            for (long i = 0; i < k; ++i) b(i, j) -= lu(i, k) * b(k, j);
        }
    }
}

Vector geqrf(Matrix &a) {
    Vector tau(std::min(a.rows, a.columns));
    for (long k = 0; k < long(tau.size()); ++k) {
        Real below = 0;
        for (long i = k + 1; i < a.rows; ++i) below += norm(a(i, k));
        const Number alpha = a(k, k);
        if (below == 0 && alpha.imag() == 0) continue;
        const Real beta = -std::copysign(std::sqrt(below + norm(alpha)), alpha.real());
        tau[k] = (beta - alpha) / beta;
        for (long i = k + 1; i < a.rows; ++i) a(i, k) /= alpha - beta;
        a(k, k) = beta;
        reflect(a, k, conj(tau[k]), a, k + 1);
    }
    return tau;
}

Matrix orgqr(Matrix &reflectors, const Vector &tau, long columns) {
    Matrix q = identity(reflectors.rows, columns);
    for (long k = long(tau.size()) - 1; k >= 0; --k) reflect(reflectors, k, tau[k], q, 0);
    return q;
}

// Once a matrix is shifted to be positive definite, its singular vectors are its eigenvectors.
Vector syev(Matrix &a) {
    Real squares = 0;
    for (long j = 0; j < a.columns; ++j) {
        a(j, j) = a(j, j).real();
        for (long i = 0; i < j; ++i) a(i, j) = conj(a(j, i));
        squares += dot(a, j, j).real();
    }
    const Real shift = 2 * std::sqrt(squares);
    for (long j = 0; j < a.columns; ++j) a(j, j) += shift;
    Matrix v = orthogonalise(a);
    Vector values = sort_by_norm(a, v, true);
    for (Number &value : values) value -= shift;
    a = v;
    return values;
}

// QR normalises the orthogonal columns, and completes them where some are zero.
Vector gesvd(Matrix a, Matrix &u, Matrix &vh) {
    Matrix v = orthogonalise(a);
    const Vector values = sort_by_norm(a, v, false), tau = geqrf(a);
    u = orgqr(a, tau, u.columns);
    for (long j = 0; j < std::min(u.columns, a.columns); ++j)
        for (long i = 0; i < u.rows; ++i) u(i, j) *= std::copysign(Real(1), a(j, j).real());
    vh = transposed(v, true);
    return values;
}

// Decimation in time by the least prime factor.
Vector fourier(const Vector &x, int sign) {
    const size_t n = x.size();
    if (n == 1) return x;
    size_t radix = 2;
    while (n % radix) ++radix;
    Vector roots(n), y(n), part(n / radix);
    for (size_t k = 0; k < n; ++k) {
        const Number root = std::polar(Real(1), sign * 2 * M_PIl * k / n);
        roots[k] = 4 * k % n ? root : Number(std::round(root.real()), std::round(root.imag()));
    }
    for (size_t r = 0; r < radix; ++r) {
        for (size_t i = 0; i < part.size(); ++i) part[i] = x[i * radix + r];
        const Vector done = fourier(part, sign);
        for (size_t k = 0; k < n; ++k) y[k] += done[k % done.size()] * roots[r * k % n];
    }
    return y;
}

}  // namespace sim::numerics
