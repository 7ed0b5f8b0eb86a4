/* The arithmetic of the networks, as plain loops that compilers vectorise.
 *
 * On x86-64, GCC and Clang compile each loop a second time for AVX2, and the processor picks one at
 * run time. No sum is reordered and no multiply-add is fused, so both copies give the same bits. */
#ifndef ODDSOCKS_DENSE_H
#define ODDSOCKS_DENSE_H
#include <math.h>
#include <stddef.h>

#define OD_BLOCK 32 /* outputs whose sums stay in registers */

#if defined(__GNUC__) && defined(__x86_64__) && !defined(_WIN32)
#define OD_LOOP static inline __attribute__((always_inline))
#define od_has_avx2() __builtin_cpu_supports("avx2")
#define OD_AVX2 __attribute__((target("avx2")))
#else
#define OD_LOOP static inline
#define od_has_avx2() 0
#define OD_AVX2
#endif

#define OD_DISPATCH(name, parameters, arguments)                                  \
    OD_AVX2 static void name##_avx2 parameters { name##_loop arguments; }         \
    static void name##_plain parameters { name##_loop arguments; }                \
    static inline void name parameters {                                          \
        if (od_wide) name##_avx2 arguments; else name##_plain arguments;          \
    }

static int od_wide; /* whether to run the AVX2 copies */

/* Lambert's continued fraction to 11 terms, within 1e-6. The clamp has no branch. */
OD_LOOP float od_tanh(float x) {
    float c = 0.5f * (fabsf(x + 7.5f) - fabsf(x - 7.5f)), y = c * c, y2 = y * y, y4 = y2 * y2;
    float above = (13749310575.f + 1964187225.f * y) + (64324260.f + 675675.f * y) * y2;
    float below = (13749310575.f + 6547290750.f * y) + (413513100.f + 7567560.f * y) * y2;
    return c * (above + (2145.f + y) * y4) / (below + (45045.f + 66.f * y) * y4);
}

/* y = start + W x. `weights` holds W a block of outputs at a time, and input by input in each.
 * Two sets of sums, for the even inputs and the odd ones, hide the latency of an addition.
 * There must be at least two inputs. */
OD_LOOP void od_affine_loop(const float *weights, const float *x, ptrdiff_t inputs,
                            const float *start, float *y, ptrdiff_t outputs) {
    for (ptrdiff_t first = 0; first < outputs; first += OD_BLOCK) {
        float even[OD_BLOCK], odd[OD_BLOCK];
        for (int j = 0; j < OD_BLOCK; j++) {
            even[j] = start[first + j] + x[0] * weights[j];
            odd[j] = x[1] * weights[OD_BLOCK + j];
        }
        weights += 2 * OD_BLOCK;
        for (ptrdiff_t i = 2; i + 1 < inputs; i += 2, weights += 2 * OD_BLOCK) {
            for (int j = 0; j < OD_BLOCK; j++) even[j] += x[i] * weights[j];
            for (int j = 0; j < OD_BLOCK; j++) odd[j] += x[i + 1] * weights[OD_BLOCK + j];
        }
        if (inputs & 1) {
            for (int j = 0; j < OD_BLOCK; j++) even[j] += x[inputs - 1] * weights[j];
            weights += OD_BLOCK;
        }
        for (int j = 0; j < OD_BLOCK; j++) y[first + j] = even[j] + odd[j];
    }
}
OD_DISPATCH(od_affine,
            (const float *weights, const float *x, ptrdiff_t inputs, const float *start, float *y,
             ptrdiff_t outputs),
            (weights, x, inputs, start, y, outputs))

OD_LOOP float od_sigmoid(float x) { return 0.5f + 0.5f * od_tanh(0.5f * x); }

/* A GRU's update (Cho et al. 2014), from the input's and the state's terms of its reset gate,
 * update gate and candidate, in PyTorch's order. It overwrites `fed`. */
OD_LOOP void od_gates_loop(float *fed, const float *held, float *state, ptrdiff_t size) {
    for (ptrdiff_t i = 0; i < 2 * size; i++) fed[i] = od_sigmoid(fed[i] + held[i]);
    for (ptrdiff_t i = 0; i < size; i++) {
        float candidate = od_tanh(fed[2 * size + i] + fed[i] * held[2 * size + i]);
        state[i] = candidate + fed[size + i] * (state[i] - candidate);
    }
}
OD_DISPATCH(od_gates, (float *fed, const float *held, float *state, ptrdiff_t size),
            (fed, held, state, size))

#endif
