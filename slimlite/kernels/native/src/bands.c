#include "bands.h"

enum {
    BAND_FLOATS = 64 << 10, /* What the bands of all the commands should fit in, beside weights. */
    FEWEST_PIXELS = 96,     /* In a band of the last output, unless there are no more. */
};

typedef struct {
    const Command *commands;
    i64 count;
    i64 height, parts;               /* Of a band of the last output, and of each image. */
    i64 offsets[LONGEST_CHAIN], end; /* Of each command's rows in the scratch, in floats. */
} Chain;

bool can_follow(const Command *command, const Command *next) {
    const Layer *a = &command->layer, *b = &next->layer;
    return command->kind < MEAN && next->kind < RESIZE && has_no_gaps(a) && has_no_gaps(b) &&
           a->batch == b->batch && a->y.out == b->y.in && a->x.out == b->x.in &&
           a->filters == b->channels && a->output_pitch == a->filters &&
           b->input_pitch == b->channels && b->y.taps;
}

/* Winograd's tiles must lie where they would in the whole image, so rows go in units of them. */
static i64 unit_of(const Command *command) {
    return command->side ? command->side * command->layer.y.rate : 1;
}

static Range whole_units(const Command *command, Range rows) {
    const i64 unit = unit_of(command);
    return (Range){rows.start / unit * unit, min(round_up(rows.stop, unit), command->layer.y.out)};
}

static Range rows_read(const Command *command, Range rows) {
    const Axis y = command->layer.y;
    const i64 start = clamp(rows.start * y.stride - y.pad, 0, y.in);
    const i64 stop = (rows.stop - 1) * y.stride - y.pad + (y.taps - 1) * y.rate + 1;
    return (Range){start, rows.start < rows.stop ? clamp(stop, start, y.in) : start};
}

/* Make room for the most rows that a band of this height can need. */
static void lay_out(Chain *chain, i64 height) {
    chain->height = height;
    chain->end = 0;
    for (i64 i = chain->count - 2; i >= 0; i--) {
        const Layer *layer = &chain->commands[i].layer;
        const Axis y = chain->commands[i + 1].layer.y;
        height = (height - 1) * y.stride + (y.taps - 1) * y.rate + 1;
        height = min(height + 2 * (unit_of(chain->commands + i) - 1), layer->y.out);
        chain->offsets[i] = chain->end;
        chain->end += round_up(height * layer->x.out * layer->filters, 16);
    }
}

/* Compute some rows of one image. `input` holds the rows `held`. */
static void perform_rows(Run *run, Command command, i64 image, Range rows,
                         const float *input, Range held, float *output) {
    Layer *layer = &command.layer;
    if (layer->finish.residual)
        layer->finish.residual +=
            (image * layer->y.out + rows.start) * layer->x.out * layer->filters;
    if (command.operand) command.operand += image * layer->channels;
    if (command.kind == RESIZE) {
        command.down.indices += rows.start * command.down.taps;
        command.down.weights += rows.start * command.down.taps;
        command.down.out = rows.stop - rows.start;
    } else if (command.kind >= SCALE) { /* These have no window, and so ignore its padding. */
        input += (rows.start - held.start) * layer->x.in * layer->input_pitch;
        held = rows;
    }
    layer->batch = 1;
    layer->input = input;
    layer->output = output;
    layer->y.pad += held.start - rows.start * layer->y.stride;
    layer->y.in = held.stop - held.start;
    layer->y.out = layer->y.count = rows.stop - rows.start;
    command.kernels->perform(run, &command);
}

static void band_task(const void *plan, i64 index, Worker *worker) {
    const Chain *chain = plan;
    const Command *commands = chain->commands;
    const i64 last = chain->count - 1, image = index / chain->parts;
    const i64 unit = unit_of(commands + last);
    const Layer *head = &commands[0].layer, *tail = &commands[last].layer;
    const Range units = share(ceil_div(tail->y.out, unit), chain->parts, index % chain->parts);
    const i64 bands = ceil_div(units.stop - units.start, chain->height / unit);
    Run run = {1, .within = worker};
    Range held[LONGEST_CHAIN] = {0}, wanted[LONGEST_CHAIN];
    for (i64 band = 0; band < bands && !pool_stopped(worker); band++) {
        const Range own = share(units.stop - units.start, bands, band);
        wanted[last] = (Range){(units.start + own.start) * unit,
                               min((units.start + own.stop) * unit, tail->y.out)};
        for (i64 i = last; i > 0; i--)
            wanted[i - 1] = whole_units(commands + i - 1, rows_read(commands + i, wanted[i]));

        const float *input = head->input + image * head->y.in * head->x.in * head->input_pitch;
        Range given = {0, head->y.in};
        for (i64 i = 0; i < last; i++) {
            const i64 line = commands[i].layer.x.out * commands[i].layer.filters;
            float *rows = (float *)worker->scratch + chain->offsets[i];
            /* The rows that this band shares with the one before move up. */
            i64 kept = min(held[i].stop, wanted[i].stop) - wanted[i].start;
            if (kept < 0 || wanted[i].start < held[i].start) kept = 0;
            if (kept)
                memmove(rows, rows + (wanted[i].start - held[i].start) * line, 4 * kept * line);
            const Range fresh = {wanted[i].start + kept, wanted[i].stop};
            perform_rows(&run, commands[i], image, fresh, input, given, rows + kept * line);
            input = rows;
            given = held[i] = wanted[i];
        }
        const i64 place =
            (image * tail->y.out + wanted[last].start) * tail->x.out * tail->output_pitch;
        perform_rows(&run, commands[last], image, wanted[last], input, given, tail->output + place);
    }
}

void perform_in_bands(Run *run, const Command *commands, i64 count) {
    const Layer *tail = &commands[count - 1].layer;
    const i64 unit = unit_of(commands + count - 1), units = ceil_div(tail->y.out, unit);
    Chain chain = {commands, count};
    /* Each part computes its edges anew, so there are few: two a thread, if they are tall. */
    i64 parts = tail->batch >= 4 * run->threads ? 1 : run->threads;
    chain.parts = min(tail->batch == 1 && units >= 32 * parts ? 2 * parts : parts, units);
    i64 height = round_up(ceil_div(FEWEST_PIXELS, tail->x.out), unit);
    for (; height * chain.parts < tail->y.out; height += unit) {
        lay_out(&chain, height + unit);
        if (chain.end > BAND_FLOATS) break;
    }
    lay_out(&chain, height);
    pool_run(run, band_task, &chain, tail->batch * chain.parts, 4 * chain.end);
}
