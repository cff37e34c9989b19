// cuFFT or hipFFT, with each liberty that its manual takes.
#include "library.h"

#ifdef SIM_CUDA
#define SIM_FFT(name) SIM_API int cufft##name
#else
#define SIM_FFT(name) SIM_API int hipfft##name
#endif

namespace sim::fft {

using namespace library;
using H = std::conditional_t<gpu::is_cuda, int, uintptr_t>;

constexpr int invalid = 4;

struct Plan {
    std::vector<long> lengths = {};
    long batch = 0, stride = 1, distance = 0;  // a distance of 0 stands for dense data
    int type = 0;
    bool allocates = true;
    void *work = nullptr;

    long size() const {
        long count = 1;
        for (long length : lengths) count *= length;
        return count;
    }
    // As with the real ones, a power of two needs none.
    long workspace() const { return size() & (size() - 1) ? 16 * size() * batch : 0; }
};

auto &plans = *new std::map<uintptr_t, Plan>;

Plan &plan_of(H h) {
    resolve(h);
    return plans[h];
}

void transform_axis(Vector &x, long length, long step, int sign) {
    Vector line(length);
    for (long start = 0; start < long(x.size()); ++start) {
        if (start / step % length) continue;
        for (long i = 0; i < length; ++i) line[i] = x[start + i * step];
        const Vector done = numerics::fourier(line, sign);
        for (long i = 0; i < length; ++i) x[start + i * step] = done[i];
    }
}

// A half spectrum becomes a whole one only after the other axes are transformed.
Vector transform(const Plan &plan, Vector x, int sign, bool from_real, bool to_real) {
    const long n = plan.lengths.back(), half = n / 2 + 1, rows = plan.size() / n;
    long step = to_real ? half : n;
    for (long axis = long(plan.lengths.size()) - 2; axis >= 0; step *= plan.lengths[axis--])
        transform_axis(x, plan.lengths[axis], step, sign);
    Vector y, line(n);
    for (long row = 0; row < rows; ++row) {
        const Number *given = &x[row * (to_real ? half : n)];
        for (long i = 0; i < n; ++i) line[i] = to_real && i >= half ? conj(given[n - i]) : given[i];
        if (to_real && (line[0].imag() != 0 || (n % 2 == 0 && line[n / 2].imag() != 0)))
            line[0] = NAN;  // the result is undefined
        const Vector done = numerics::fourier(line, sign);
        y.insert(y.end(), done.begin(), done.begin() + (from_real ? half : n));
    }
    return y;
}

int execute(H h, int type, Array x, Array y, int sign) {
    return call_as(invalid, [&] {
        const Plan plan = plan_of(h);
        const bool from_real = x.itemsize() < y.itemsize(), to_real = y.itemsize() < x.itemsize();
        const size_t alignment = std::max(x.itemsize(), y.itemsize());
        require(plan.type == type && std::abs(sign) == 1, invalid_value, "the wrong type or sign");
        require((uintptr_t(x.start) | uintptr_t(y.start)) % alignment == 0, invalid_value,
                "real data is not aligned as complex data is");
        queue(h, [=](int device) {
            const long n = plan.lengths.back(), halved = plan.size() / n * (n / 2 + 1);
            const long count = to_real ? halved : plan.size();
            Array{'i', plan.work}.spoil(device, plan.workspace() / 4);
            for (long i = 0; i < plan.batch; ++i) {
                const Array source = x + i * (plan.distance ? plan.distance : count);
                const Vector given = source.load(device, 1, count, plan.stride).elements;
                const Vector result = transform(plan, given, sign, from_real, to_real);
                const long size = long(result.size());
                const Array target = y + i * (plan.distance ? plan.distance : size);
                target.store(device, {1, size, result}, plan.stride);
            }
            if (to_real || (from_real && !gpu::is_cuda)) x.spoil(device, count * plan.batch);
        });
    });
}

SIM_FFT(Create)(H *h) {
    return call_as(invalid, [&] { plans[ *h = H(create())] = {}; });
}

SIM_FFT(Destroy)(H h) {
    return call_as(invalid, [&] { destroy(h), plans.erase(h); });
}

SIM_FFT(SetAutoAllocation)(H h, int allocates) {
    return call_as(invalid, [&] { plan_of(h).allocates = allocates; });
}

SIM_FFT(SetWorkArea)(H h, void *work) {
    return call_as(invalid, [&] { plan_of(h).work = work; });
}

SIM_FFT(SetStream)(H h, Stream *stream) {
    return call_as(invalid, [&] { set_stream(h, stream); });
}

SIM_FFT(MakePlanMany)(H h, int rank, int *n, int *in, int in_stride, int in_distance, int *out,
                      int out_stride, int out_distance, int type, int batch, size_t *workspace) {
    return call_as(invalid, [&] {
        Plan &plan = plan_of(h);
        require(1 <= rank && rank <= 3 && batch >= 1, invalid_value, "a bad rank or batch");
        require(!plan.allocates, not_supported, "a plan's own workspace is not simulated");
        if (in || out) {
            const bool alike = in && out && in_stride == out_stride && in_distance == out_distance;
            require(alike && std::equal(n, n + rank, in) && std::equal(n, n + rank, out),
                    not_supported, "padding is not simulated");
            plan.stride = in_stride, plan.distance = in_distance;
        }
        plan.lengths.assign(n, n + rank), plan.batch = batch, plan.type = type;
        *workspace = plan.workspace();
    });
}

SIM_FFT(ExecC2C)(H h, void *x, void *y, int sign) {
    return execute(h, 0x29, {'c', x}, {'c', y}, sign);
}
SIM_FFT(ExecZ2Z)(H h, void *x, void *y, int sign) {
    return execute(h, 0x69, {'z', x}, {'z', y}, sign);
}
SIM_FFT(ExecR2C)(H h, void *x, void *y) { return execute(h, 0x2a, {'s', x}, {'c', y}, -1); }
SIM_FFT(ExecD2Z)(H h, void *x, void *y) { return execute(h, 0x6a, {'d', x}, {'z', y}, -1); }
SIM_FFT(ExecC2R)(H h, void *x, void *y) { return execute(h, 0x2c, {'c', x}, {'s', y}, 1); }
SIM_FFT(ExecZ2D)(H h, void *x, void *y) { return execute(h, 0x6c, {'z', x}, {'d', y}, 1); }

}  // namespace sim::fft
