/* The kernels for AVX2 with FMA: 16 registers of 8 floats. */
#include "kernels.h"

#ifdef __x86_64__
#include <immintrin.h>

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2,fma,bmi"))), apply_to = function)
#else
#pragma GCC target("avx2,fma,bmi")
#endif

#define LANES 8
#define PANEL 2
#define NAME "avx2"
#define KERNELS avx2_kernels
#include "variant.h"

#ifdef __clang__
#pragma clang attribute pop
#endif
#endif
