/* All of the kernels, for a file that has defined NAME, KERNELS, LANES (floats in a vector) and
 * PANEL (vectors in a row of sums: 4 with 32 registers, 2 with 16). Each part needs those above. */

#include "vector.h"

#include "multiply.h"

#include "dots.h"

#include "convolve.h"
#include "winograd_points.h"

#include "winograd.h"

#include "depthwise3.h"
#include "filter_grad.h"
#include "sliding.h"

#include "columns.h"
#include "curves.h"
#include "resize.h"

const Kernels KERNELS = {
    .name = NAME,
    .pack = pack,
    .convolve = convolve,
    .winograd_pack = winograd_pack,
    .winograd = winograd,
    .filter_grad = filter_grad,
    .slide = slide,
    .depthwise_filter_grad = depthwise_filter_grad,
    .max_pool_grad = max_pool_grad,
    .resize = resize,
    .affine = affine,
    .column_sums = column_sums,
    .relu_grad = relu_grad,
    .curve = curve,
};
