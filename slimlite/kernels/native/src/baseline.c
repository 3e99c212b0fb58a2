/* The kernels for any CPU, on vectors of 4 floats. NEON has 32 registers of them, and SSE 16. */
#include "kernels.h"

#define LANES 4
#ifdef __aarch64__
#define PANEL 4
#else
#define PANEL 2
#endif
#define NAME "baseline"
#define KERNELS baseline_kernels
#include "variant.h"
