/* All of the kernels, for a file that has defined NAME, KERNELS, LANES (floats in a vector) and
 * PANEL (vectors in a row of sums: 4 with 32 registers, 2 with 16). Each part needs those above. */

#include "vector.h"

#include "curves.h"

#include "multiply.h"

#include "dots.h"
#include "packing.h"
#include "sparse.h"

#include "convolve.h"
#include "winograd_points.h"

#include "winograd.h"

#include "filter_grad.h"
#include "sweeps.h"
#include "winograd_grad.h"

#include "sliding.h"
#include "sliding_grad.h"

#include "columns.h"
#include "reductions.h"
#include "resize.h"
#include "updates.h"

static void perform(Run *run, const Command *command) {
    const Layer *layer = &command->layer;
    if (!has_outputs(layer)) return;
    switch (command->kind) {
    case CONVOLVE:
        if (command->side) winograd(run, command);
        else convolve(run, layer);
        break;
    case SCALE: scale(run, command); break;
    case GATE: gate(run, command); break;
    case SOFTMAX: softmax(run, layer); break;
    case RESIZE: resize(run, command); break;
    case MEAN: mean(run, command); break;
    default: slide(run, layer, command->kind);
    }
}

const Kernels KERNELS = {
    .name = NAME,
    .pack = pack,
    .winograd_pack = winograd_pack,
    .perform = perform,
    .filter_grad = filter_grad,
    .winograd_filter_grad = winograd_filter_grad,
    .depthwise_filter_grad = depthwise_filter_grad,
    .max_pool_grad = max_pool_grad,
    .affine = affine,
    .column_sums = column_sums,
    .relu_grad = relu_grad,
    .update = update,
};
