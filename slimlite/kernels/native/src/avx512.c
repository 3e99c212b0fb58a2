/* The kernels for AVX-512: 32 registers of 16 floats. */
#include "kernels.h"

#ifdef __x86_64__
#include <immintrin.h>

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx512f,avx512dq,fma,bmi"))), \
                             apply_to = function)
#else
#pragma GCC target("avx512f,avx512dq,fma,bmi")
#endif

#define LANES 16
#define PANEL 4
#define NAME "avx512"
#define KERNELS avx512_kernels
#include "variant.h"

#ifdef __clang__
#pragma clang attribute pop
#endif
#endif
