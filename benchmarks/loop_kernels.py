"""Textbook numerical kernels as plain loops. `affine_text` turns each into MLIR."""

from math import sqrt

Size, Real, Matrix, Large, Vector = "i32", "f64", "1024x1024", "4000x4000", "4000"


def scaled_product(n: Size, alpha: Real, beta: Real, c: Matrix, a: Matrix, b: Matrix):
    for i in range(n):
        for j in range(n):
            c[i, j] *= beta
            for k in range(n):
                c[i, j] += alpha * a[i, k] * b[k, j]


def rank_2k_update(n: Size, alpha: Real, c: Matrix, a: Matrix, b: Matrix):
    for i in range(n):
        for j in range(n):
            for k in range(n):
                c[i, j] += alpha * a[i, k] * b[j, k]
                c[i, j] += alpha * b[i, k] * a[j, k]


def symmetric_product(n: Size, alpha: Real, beta: Real, c: Matrix, a: Matrix, b: Matrix):
    for i in range(n):
        for j in range(n):
            total = 0.0
            for k in range(j - 1):
                c[k, j] += alpha * a[k, i] * b[i, j]
                total += b[k, j] * a[k, i]
            c[i, j] = beta * c[i, j] + alpha * a[i, i] * b[i, j] + alpha * total


def both_products(n: Size, a: Large, s: Vector, q: Vector, p: Vector, r: Vector):
    for i in range(n):
        s[i] = 0.0
    for i in range(n):
        q[i] = 0.0
        for j in range(n):
            s[j] += r[i] * a[i, j]
            q[i] += a[i, j] * p[j]


def sum_of_products(n: Size, alpha: Real, a: Large, b: Large, t: Vector, x: Vector, y: Vector):
    for i in range(n):
        t[i] = 0.0
        y[i] = 0.0
        for j in range(n):
            t[i] = a[i, j] * x[j] + t[i]
            y[i] = b[i, j] * x[j] + y[i]
        y[i] = alpha * t[i] + y[i]


def forward_substitution(n: Size, a: Large, x: Vector, c: Vector):
    for i in range(n):
        x[i] = c[i]
        for j in range(i):
            x[i] -= a[i, j] * x[j]
        x[i] /= a[i, i]


def cholesky(n: Size, p: Vector, a: Matrix):
    for i in range(n):
        x = a[i, i]
        for j in range(i):
            x -= a[i, j] * a[i, j]
        p[i] = 1.0 / sqrt(x)
        for j in range(i + 1, n):
            x = a[i, j]
            for k in range(i):
                x -= a[j, k] * a[i, k]
            a[j, i] = x * p[i]


def elimination(n: Size, a: Matrix):
    for k in range(n):
        for j in range(k + 1, n):
            a[k, j] /= a[k, k]
        for i in range(k + 1, n):
            for j in range(k + 1, n):
                a[i, j] -= a[i, k] * a[k, j]


def crout(n: Size, a: Matrix):
    for i in range(n - 1):
        for j in range(i + 1, n):
            w = a[j, i]
            for k in range(i):
                w -= a[j, k] * a[k, i]
            a[j, i] = w / a[i, i]
        for j in range(i + 1, n):
            w = a[i + 1, j]
            for k in range(i + 1):
                w -= a[i + 1, k] * a[k, j]
            a[i + 1, j] = w


def gram_schmidt(n: Size, a: Matrix, r: Matrix, q: Matrix):
    for k in range(n):
        norm = 0.0
        for i in range(n):
            norm += a[i, k] * a[i, k]
        r[k, k] = sqrt(norm)
        for i in range(n):
            q[i, k] = a[i, k] / r[k, k]
        for j in range(k + 1, n):
            r[k, j] = 0.0
            for i in range(n):
                r[k, j] += q[i, k] * a[i, j]
            for i in range(n):
                a[i, j] -= q[i, k] * r[k, j]


def covariance(n: Size, count: Real, data: Matrix, out: Matrix, mean: Vector):
    for j in range(n):
        mean[j] = 0.0
        for i in range(n):
            mean[j] += data[i, j]
        mean[j] /= count
    for i in range(n):
        for j in range(n):
            data[i, j] -= mean[j]
    for p in range(n):
        for q in range(p, n):
            out[p, q] = 0.0
            for i in range(n):
                out[p, q] += data[i, p] * data[i, q]
            out[q, p] = out[p, q]


def toeplitz_solve(n: Size, y: Large, total: Large, alpha: Vector, beta: Vector, r: Vector):
    for k in range(1, n):
        beta[k] = beta[k - 1] - alpha[k - 1] * alpha[k - 1] * beta[k - 1]
        total[0, k] = r[k]
        for i in range(k):
            total[i + 1, k] = total[i, k] + r[k - i - 1] * y[i, k - 1]
        alpha[k] = total[k, k] * beta[k]
        for i in range(k):
            y[i, k] = y[i, k - 1] + alpha[k] * y[k - i - 1, k - 1]
        y[k, k] = alpha[k]


def wave_fields(steps: Size, n: Size, ex: Matrix, ey: Matrix, hz: Matrix, source: Vector):
    for t in range(steps):
        for j in range(n):
            ey[0, j] = source[t]
        for i in range(1, n):
            for j in range(n):
                ey[i, j] -= 0.5 * (hz[i, j] - hz[i - 1, j])
        for i in range(n):
            for j in range(1, n):
                ex[i, j] -= 0.5 * (hz[i, j] - hz[i, j - 1])
        for i in range(n - 1):
            for j in range(n - 1):
                hz[i, j] -= 0.7 * (ex[i, j + 1] - ex[i, j] + ey[i + 1, j] - ey[i, j])


def smoothing(steps: Size, n: Size, a: Vector, b: Vector):
    for _ in range(steps):
        for i in range(1, n - 1):
            b[i] = 0.33333 * (a[i - 1] + a[i] + a[i + 1])
        for i in range(1, n - 1):
            a[i] = b[i]


def gauss_seidel(steps: Size, n: Size, a: Matrix):
    for _ in range(steps):
        for i in range(1, n - 1):
            for j in range(1, n - 1):
                above = a[i - 1, j - 1] + a[i - 1, j] + a[i - 1, j + 1]
                beside = above + a[i, j - 1] + a[i, j] + a[i, j + 1]
                a[i, j] = (beside + a[i + 1, j - 1] + a[i + 1, j] + a[i + 1, j + 1]) / 9.0


#: Each kernel, with its integer arguments.
KERNELS = {
    scaled_product: [500],
    rank_2k_update: [400],
    symmetric_product: [300],
    both_products: [4000],
    sum_of_products: [4000],
    forward_substitution: [4000],
    cholesky: [700],
    elimination: [700],
    crout: [500],
    gram_schmidt: [300],
    covariance: [500],
    toeplitz_solve: [2000],
    wave_fields: [20, 1000],
    smoothing: [20_000, 4000],
    gauss_seidel: [5, 1000],
}
