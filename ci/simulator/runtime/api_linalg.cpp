// The routines of hipBLAS and rocSOLVER that CuPy's bindings reach for gpuhal.
#include "library.h"

using namespace sim;

namespace sim::linalg {

using namespace library;
using H = uintptr_t;

constexpr int blas_invalid = 3, solver_invalid = 11;
constexpr int no_transpose = 111, conjugate_transpose = 113, lower_triangle = 122;
constexpr int all_vectors = 191, thin_vectors = 192, no_vectors = 194, eigenvectors = 211;

// Queue `work(device, i)` for each of `count` matrices, if the arguments are valid.
int each(int invalid, H number, bool valid, int count, std::function<void(int, long)> work) {
    return call_as(invalid, [&] {
        require(valid, invalid_value, "a size, an option or a leading dimension is wrong");
        const Handle &handle = resolve(number);
        require(handle.last_work.reached() || handle.last_work.stream == handle.stream,
                invalid_handle, "two streams would share a handle's scratch memory");
        queue(number, [=](int device) {
            for (long i = 0; i < count; ++i) work(device, i);
        });
    });
}

// One matrix, or the table of the addresses of several.
struct Matrices {
    Array array;
    bool is_table;

    Array at(int device, long i) const {
        if (!is_table) return array;
        return {array.type, Array{'p', array.start}.checked<void *>(device, i + 1)[i]};
    }
};

int *integers(int device, int *start, long count) {
    return Array{'i', start}.checked<int>(device, count);
}

struct Factor {
    Array array;
    int operation, leading;
    long stride;

    bool fits(int rows, int columns) const {
        const bool known = no_transpose <= operation && operation <= conjugate_transpose;
        return known && leading >= (operation == no_transpose ? rows : columns);
    }
    Matrix load(int device, long i, int rows, int columns) const {
        const Array one = array + i * stride;
        if (operation == no_transpose) return one.load(device, rows, columns, leading);
        return transposed(one.load(device, columns, rows, leading),
                          operation == conjugate_transpose);
    }
};

int gemm(H h, int m, int n, int k, void *alpha, Factor a, Factor b, void *beta, Factor c,
         int count) {
    const bool plain = Array{c.array.type, alpha}.get(0) == Number(1) &&
                       Array{c.array.type, beta}.get(0) == Number(0);
    const bool valid = plain && a.fits(m, k) && b.fits(k, n) && c.fits(m, n);
    return each(blas_invalid, h, valid, count, [=](int device, long i) {
        Matrix left = a.load(device, i, m, k), right = b.load(device, i, k, n);
        (c.array + i * c.stride).store(device, product(left, right), c.leading);
    });
}

int potrf(H h, int fill, int n, Matrices a, int lda, int *info, int count) {
    return each(solver_invalid, h, fill == lower_triangle && lda >= n, count,
                [=](int device, long i) {
                    Matrix x = a.at(device, i).load(device, n, n, lda);
                    *integers(device, info + i, 1) = numerics::potrf(x);
                    a.at(device, i).store(device, x, lda);
                });
}

int getrf(H h, int m, int n, Matrices a, int lda, int *pivots, int *info, int count) {
    return each(a.is_table ? blas_invalid : solver_invalid, h, lda >= m, count,
                [=](int device, long i) {
                    Matrix x = a.at(device, i).load(device, m, n, lda);
                    int *swaps = integers(device, pivots + i * n, std::min(m, n));
                    *integers(device, info + i, 1) = numerics::getrf(x, swaps);
                    a.at(device, i).store(device, x, lda);
                });
}

int getrs(H h, int operation, int n, int columns, Matrices a, int lda, int *pivots, Matrices b,
          int ldb, int count) {
    const bool valid = operation == no_transpose && lda >= n && ldb >= n;
    return each(
        a.is_table ? blas_invalid : solver_invalid, h, valid, count, [=](int device, long i) {
            Matrix lu = a.at(device, i).load(device, n, n, lda);
            Matrix x = b.at(device, i).load(device, n, columns, ldb);
            const int *swaps = integers(device, pivots + i * n, n);
            for (int k = 0; k < n; ++k)
                require(k < swaps[k] && swaps[k] <= n, illegal_address, "a pivot is out of range");
            numerics::getrs(lu, swaps, x);
            b.at(device, i).store(device, x, ldb);
        });
}

// The batched `getrs` reports bad arguments in the host's memory.
int report_on_host(int *info) {
    return call_as(blas_invalid, [&] {
        require(info && !memory::find(info), invalid_value, "info is not in the host's memory");
        *info = 0;
    });
}

int geqrf(H h, int m, int n, Array a, int lda, Array tau) {
    return each(solver_invalid, h, lda >= m, 1, [=](int device, long) {
        Matrix x = a.load(device, m, n, lda);
        tau.store(device, numerics::geqrf(x));
        a.store(device, x, lda);
    });
}

int orgqr(H h, int m, int n, int k, Array a, int lda, Array tau) {
    return each(solver_invalid, h, lda >= m && m >= n && n >= k, 1, [=](int device, long) {
        Matrix x = a.load(device, m, k, lda);
        a.store(device, numerics::orgqr(x, tau.load(device, k, 1, k).elements, n), lda);
    });
}

int syev(H h, int job, int fill, int n, Matrices a, int lda, Array values, long stride,
         Array scratch, long scratch_stride, int *info, int count) {
    return each(solver_invalid, h, fill == lower_triangle && lda >= n, count,
                [=](int device, long i) {
                    Matrix x = a.at(device, i).load(device, n, n, lda);
                    (values.real() + i * stride).store(device, numerics::syev(x));
                    a.at(device, i).store(device, job == eigenvectors ? x : Matrix{n, n}, lda);
                    (scratch.real() + i * scratch_stride).spoil(device, n);
                    *integers(device, info + i, 1) = 0;
                });
}

int gesvd(H h, int left, int right, int m, int n, Array a, int lda, Array values, Array u, int ldu,
          Array vh, int ldvh, Array scratch, int *info) {
    const bool known = left == all_vectors || left == thin_vectors || left == no_vectors;
    const bool valid = known && left == right && m >= n && lda >= m && ldu >= m && ldvh >= n;
    return each(solver_invalid, h, valid, 1, [=](int device, long) {
        Matrix first{m, left == all_vectors ? m : n}, second{n, n};
        values.real().store(device, numerics::gesvd(a.load(device, m, n, lda), first, second));
        a.store(device, Matrix{m, n}, lda);
        scratch.real().spoil(device, n - 1);
        if (left != no_vectors) u.store(device, first, ldu), vh.store(device, second, ldvh);
        *integers(device, info, 1) = 0;
    });
}

#define SIM_HANDLES(invalid, create_name, destroy_name, set_stream_name) \
    SIM_API int create_name(H *h) {                                      \
        return call_as(invalid, [&] { *h = create(); });                 \
    }                                                                    \
    SIM_API int destroy_name(H h) {                                      \
        return call_as(invalid, [&] { destroy(h); });                    \
    }                                                                    \
    SIM_API int set_stream_name(H h, Stream *s) {                        \
        return call_as(invalid, [&] { set_stream(h, s); });              \
    }

SIM_HANDLES(blas_invalid, hipblasCreate, hipblasDestroy, hipblasSetStream)
SIM_HANDLES(solver_invalid, rocblas_create_handle, rocblas_destroy_handle, rocblas_set_stream)

// The entry points for one type, given its letter in both cases and the names that differ by type.
#define SIM_ROUTINES(T, t, orgqr_name, syev_name)                                                  \
    SIM_API int hipblas##T##gemmStridedBatched(                                                    \
        H h, int ta, int tb, int m, int n, int k, void *alpha, void *a, int lda, long sa, void *b, \
        int ldb, long sb, void *beta, void *c, int ldc, long sc, int count) {                      \
        return gemm(h, m, n, k, alpha, {{*#t, a}, ta, lda, sa}, {{*#t, b}, tb, ldb, sb}, beta,     \
                    {{*#t, c}, no_transpose, ldc, sc}, count);                                     \
    }                                                                                              \
    SIM_API int hipblas##T##gemm(H h, int ta, int tb, int m, int n, int k, void *alpha, void *a,   \
                                 int lda, void *b, int ldb, void *beta, void *c, int ldc) {        \
        return hipblas##T##gemmStridedBatched(h, ta, tb, m, n, k, alpha, a, lda, 0, b, ldb, 0,     \
                                              beta, c, ldc, 0, 1);                                 \
    }                                                                                              \
    SIM_API int hipblas##T##getrfBatched(H h, int n, void *a, int lda, int *pivots, int *info,     \
                                         int count) {                                              \
        return getrf(h, n, n, {{*#t, a}, true}, lda, pivots, info, count);                         \
    }                                                                                              \
    SIM_API int hipblas##T##getrsBatched(H h, int op, int n, int columns, void *a, int lda,        \
                                         int *pivots, void *b, int ldb, int *info, int count) {    \
        if (int status = report_on_host(info)) return status;                                      \
        return getrs(h, op, n, columns, {{*#t, a}, true}, lda, pivots, {{*#t, b}, true}, ldb,      \
                     count);                                                                       \
    }                                                                                              \
    SIM_API int rocsolver_##t##potrf(H h, int fill, int n, void *a, int lda, int *info) {          \
        return potrf(h, fill, n, {{*#t, a}, false}, lda, info, 1);                                 \
    }                                                                                              \
    SIM_API int rocsolver_##t##potrf_batched(H h, int fill, int n, void *a, int lda, int *info,    \
                                             int count) {                                          \
        return potrf(h, fill, n, {{*#t, a}, true}, lda, info, count);                              \
    }                                                                                              \
    SIM_API int rocsolver_##t##getrf(H h, int m, int n, void *a, int lda, int *pivots,             \
                                     int *info) {                                                  \
        return getrf(h, m, n, {{*#t, a}, false}, lda, pivots, info, 1);                            \
    }                                                                                              \
    SIM_API int rocsolver_##t##getrs(H h, int op, int n, int columns, void *a, int lda,            \
                                     int *pivots, void *b, int ldb) {                              \
        return getrs(h, op, n, columns, {{*#t, a}, false}, lda, pivots, {{*#t, b}, false}, ldb,    \
                     1);                                                                           \
    }                                                                                              \
    SIM_API int rocsolver_##t##geqrf(H h, int m, int n, void *a, int lda, void *tau) {             \
        return geqrf(h, m, n, {*#t, a}, lda, {*#t, tau});                                          \
    }                                                                                              \
    SIM_API int rocsolver_##t##orgqr_name(H h, int m, int n, int k, void *a, int lda, void *tau) { \
        return orgqr(h, m, n, k, {*#t, a}, lda, {*#t, tau});                                       \
    }                                                                                              \
    SIM_API int rocsolver_##t##syev_name(H h, int job, int fill, int n, void *a, int lda, void *w, \
                                         void *e, int *info) {                                     \
        return syev(h, job, fill, n, {{*#t, a}, false}, lda, {*#t, w}, 0, {*#t, e}, 0, info, 1);   \
    }                                                                                              \
    SIM_API int rocsolver_##t##syev_name##_batched(H h, int job, int fill, int n, void *a,         \
                                                   int lda, void *w, long sw, void *e, long se,    \
                                                   int *info, int count) {                         \
        return syev(h, job, fill, n, {{*#t, a}, true}, lda, {*#t, w}, sw, {*#t, e}, se, info,      \
                    count);                                                                        \
    }                                                                                              \
    SIM_API int rocsolver_##t##gesvd(H h, int left, int right, int m, int n, void *a, int lda,     \
                                     void *s, void *u, int ldu, void *vh, int ldvh, void *e, int,  \
                                     int *info) {                                                  \
        return gesvd(h, left, right, m, n, {*#t, a}, lda, {*#t, s}, {*#t, u}, ldu, {*#t, vh},      \
                     ldvh, {*#t, e}, info);                                                        \
    }

SIM_ROUTINES(S, s, orgqr, syev)
SIM_ROUTINES(D, d, orgqr, syev)
SIM_ROUTINES(C, c, ungqr, heev)
SIM_ROUTINES(Z, z, ungqr, heev)

SIM_API long sim_library_handles() {
    std::lock_guard<std::mutex> held(api_lock);
    return long(handles.size());
}

}  // namespace sim::linalg
