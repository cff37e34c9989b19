// What the stand-in math libraries share: handles, and checked access to device memory.
#pragma once

#include <cstring>
#include <map>

#include "api.h"
#include "memory.h"
#include "numerics.h"
#include "streams.h"

namespace sim::library {

using numerics::Matrix;
using numerics::Number;
using numerics::Vector;

// A handle of BLAS or LAPACK, or a plan of a transform.
struct Handle {
    int device;
    Stream *stream = nullptr;
    Point last_work = {};
};

inline auto &handles = *new std::map<uintptr_t, Handle>;
inline uintptr_t last_number = 0;

inline uintptr_t create() {
    handles[++last_number] = {current_device};
    return last_number;
}

inline Handle &resolve(uintptr_t number) {
    auto found = handles.find(number);
    require(found != handles.end(), invalid_handle, "not a live handle");
    require(found->second.device == current_device, invalid_handle, "the wrong device is current");
    return found->second;
}

inline void destroy(uintptr_t number) {
    resolve(number);
    handles.erase(number);
}

inline void set_stream(uintptr_t number, Stream *stream) {
    Handle &handle = resolve(number);
    handle.stream = &streams::resolve(stream, handle.device);
    require(handle.stream->device == handle.device, invalid_handle, "another device's stream");
}

// An array in a device's memory. `type` is LAPACK's letter, or 'i' for int and 'p' for pointers.
struct Array {
    char type;
    void *start;

    size_t itemsize() const { return type == 'z' ? 16 : type == 's' || type == 'i' ? 4 : 8; }
    Array operator+(long count) const { return {type, (char *)start + count * long(itemsize())}; }
    Array real() const { return {type == 'c' ? 's' : type == 'z' ? 'd' : type, start}; }

    // Return its address, if the device can use so many of its elements.
    template <typename T = void>
    T *checked(int device, long count) const {
        const memory::Allocation *found = memory::find(start);
        const bool inside = found && found->holds(start, count * itemsize());
        require(!count || (inside && (found->owner == device || found->managed)), illegal_address,
                "a library's operand is not within an allocation of its device");
        require(uintptr_t(start) % itemsize() == 0, misaligned,
                "a library's operand is misaligned");
        return static_cast<T *>(start);
    }

    Number get(long i) const {
        if (type == 's') return ((float *)start)[i];
        if (type == 'd') return ((double *)start)[i];
        if (type == 'c') return ((std::complex<float> *)start)[i];
        return ((std::complex<double> *)start)[i];
    }

    void put(long i, Number value) const {
        if (type == 's') ((float *)start)[i] = float(value.real());
        if (type == 'd') ((double *)start)[i] = double(value.real());
        if (type == 'c') ((std::complex<float> *)start)[i] = std::complex<float>(value);
        if (type == 'z') ((std::complex<double> *)start)[i] = std::complex<double>(value);
    }

    Matrix load(int device, long rows, long columns, long leading) const {
        checked(device, (columns - 1) * leading + rows);
        Matrix a{rows, columns};
        for (long j = 0; j < columns; ++j)
            for (long i = 0; i < rows; ++i) a(i, j) = get(i + j * leading);
        return a;
    }

    void store(int device, Matrix a, long leading) const {
        checked(device, (a.columns - 1) * leading + a.rows);
        for (long j = 0; j < a.columns; ++j)
            for (long i = 0; i < a.rows; ++i) put(i + j * leading, a(i, j));
    }

    void store(int device, const Vector &values) const {
        store(device, {long(values.size()), 1, values}, 0);
    }

    // As a library does with its workspace, and with an input that it may overwrite.
    void spoil(int device, long count) const {
        std::memset(checked(device, count), gpu::poison, count * itemsize());
    }
};

// Queue `work(device)` on the handle's stream.
inline void queue(uintptr_t number, std::function<void(int)> work) {
    Handle &handle = resolve(number);
    Stream &stream = streams::resolve(handle.stream, handle.device);
    streams::add_work(stream, [number, work, device = handle.device] {
        require(handles.count(number), launch_failure, "a handle was destroyed under pending work");
        work(device);
    });
    handle.last_work = stream.end();
}

// As `call`, but any failure gives the library's status for a bad argument.
template <typename Body>
int call_as(int invalid, Body body) {
    return call(body) == success ? 0 : invalid;
}

}  // namespace sim::library
