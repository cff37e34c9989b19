// The arithmetic behind the stand-in math libraries: textbook algorithms in extended precision.
#pragma once

#include <complex>
#include <vector>

namespace sim::numerics {

using Real = long double;
using Number = std::complex<Real>;
using Vector = std::vector<Number>;

struct Matrix {
    long rows, columns;
    Vector elements = Vector(rows * columns);  // column by column

    Number &operator()(long row, long column) { return elements[row + rows * column]; }
};

Matrix transposed(Matrix a, bool conjugate);
Matrix product(Matrix &a, Matrix &b);

// These work in place, and store and return what LAPACK's do.
int potrf(Matrix &a);
int getrf(Matrix &a, int *pivots);
void getrs(Matrix &lu, const int *pivots, Matrix &b);
Vector geqrf(Matrix &a);
Matrix orgqr(Matrix &reflectors, const Vector &tau, long columns);
Vector syev(Matrix &a);
// `u` gets as many columns as it has.
Vector gesvd(Matrix a, Matrix &u, Matrix &vh);

Vector fourier(const Vector &x, int sign);

}  // namespace sim::numerics
