/* Winograd's 3x3 convolution at stride 1, on output tiles of side 2 or 4. A tile takes one product
 * at each of (side + 2)^2 points. With a rate, its pixels lie that far apart.
 *
 * Each output is rounded as coarsely as the largest input of its whole tile, sizing an input by its
 * channel's gain. So an output whose own window holds nothing near that size is computed directly.
 */

enum { CONTRAST = 16, REDONE = 96 }; /* What "near" means, and the outputs in one direct product. */

/* The channels whose weights are transformed at a time, if that is done as they are needed. */
enum { SLICE_CHANNELS = 64, SLICE_PITCH = SLICE_CHANNELS * WIDEST + 16 };

typedef struct {
    const Layer *layer;
    const float *transformed, *gains;
    i64 side, down, across;
    Split split;
    i64 row_pitch, input_pitch; /* Inputs are [point][tile][channel], */
    i64 sums_pitch;             /* and sums [tile][point][WIDEST]. */
} Winograd;

/* A tile's first output pixel. */
typedef struct {
    i64 image, y, x;
} Corner;

typedef struct {
    float *inputs, *sums, *zeros, *weights;
    const float **rows;
    Corner *corners;
    uint16_t *faint; /* For each tile, a bit for each output to compute directly. */
    i64 bytes;
} WinogradScratch;

static WinogradScratch winograd_scratch(const Winograd *w, char *scratch) {
    WinogradScratch s = {0};
    i64 points = (w->side + 2) * (w->side + 2);
    s.inputs = carve(scratch, &s.bytes, 4 * points * w->input_pitch);
    s.sums = carve(scratch, &s.bytes, 4 * w->split.pitch * w->sums_pitch);
    s.weights = carve(scratch, &s.bytes, w->transformed ? 0 : 4 * points * SLICE_PITCH);
    s.zeros = carve(scratch, &s.bytes, 4 * w->row_pitch);
    s.rows = carve(scratch, &s.bytes, 8 * w->split.pitch);
    s.corners = carve(scratch, &s.bytes, sizeof(Corner) * 2 * w->split.pitch);
    s.faint = carve(scratch, &s.bytes, 2 * w->split.pitch);
    return s;
}

static Corner corner_at(const Winograd *w, i64 tile) {
    i64 x = tile % w->across, y = tile / w->across % w->down;
    i64 ry = w->layer->y.rate, rx = w->layer->x.rate;
    return (Corner){tile / w->across / w->down, y / ry * ry * w->side + y % ry,
                    x / rx * rx * w->side + x % rx};
}

/* The input at tap (i, j) from an output pixel. */
INLINE const float *tap_at(const Layer *layer, Corner at, i64 i, i64 j, const float *zeros) {
    i64 y = at.y - layer->y.pad + i * layer->y.rate, x = at.x - layer->x.pad + j * layer->x.rate;
    if (!within(y, layer->y.in) || !within(x, layer->x.in)) return zeros;
    return layer->input + ((at.image * layer->y.in + y) * layer->x.in + x) * layer->input_pitch;
}

INLINE i64 place_at(const Layer *layer, Corner at) {
    return ((at.image * layer->y.out + at.y) * layer->x.out + at.x) * layer->output_pitch;
}

/* Keeps the compiler from working out all of a tile's addresses at once, and then spilling them. */
#define ADVANCE(pointer, by) __asm__ volatile("" : "=r"(pointer) : "0"((pointer) + (by)))

/* `pixels` lists a tile's inputs. One that meets no padding needs only the first.
 * Returns the largest size in each channel. */
INLINE Vector read_vector(const Winograd *w, const float *const *pixels, float *to, i64 c, i64 n,
                          const bool inside, const int side) {
    const int span = side + 2;
    const i64 pitch = w->input_pitch, right = w->layer->x.rate * w->layer->input_pitch;
    const i64 down = w->layer->y.rate * w->layer->x.in * w->layer->input_pitch;
    const float *line = pixels[0] + c;
    Vector lines[MAX_SPAN][MAX_SPAN], d[MAX_SPAN], v[MAX_SPAN], largest = splat(0);
    UNROLL for (int i = 0; i < span; i++) {
        if (inside) ADVANCE(line, i ? down : 0);
        UNROLL for (int j = 0; j < span; j++)
            d[j] = load_some(inside ? line + j * right : pixels[i * span + j] + c, n);
        Vector size = splat(0);
        UNROLL for (int j = 0; j < span; j++) size = larger_size(size, d[j]);
        largest = at_least(largest, size);
        transform_input(d, lines[i], side);
    }
    UNROLL for (int j = 0; j < span; j++) {
        ADVANCE(to, j ? pitch : c);
        UNROLL for (int i = 0; i < span; i++) d[i] = lines[i][j];
        transform_input(d, v, side);
        UNROLL for (int i = 0; i < span; i++) store(to + i * span * pitch, v[i]);
    }
    return largest;
}

/* Whether a pixel has a value of at least this size. */
INLINE bool reaches(const Winograd *w, const float *pixel, float size) {
    if (!pixel) return false;
    EACH_VECTOR(c, n, w->layer->channels, {
        if (any(absolute(load_some(pixel + c, n) * load(w->gains + c)) >= size)) return true;
    });
    return false;
}

/* A bit, 4 * row + column, for each of a tile's outputs that sees nothing of this size. */
static uint16_t faint_outputs(const Winograd *w, Corner corner, float size) {
    /* The outputs that see each row and column of inputs, and an order that starts with the four
     * middle pixels, which as a rule settle the matter. */
    static const uint16_t rows[] = {0x000f, 0x00ff, 0x0fff, 0xfff0, 0xff00, 0xf000};
    static const uint16_t columns[] = {0x1111, 0x3333, 0x7777, 0xeeee, 0xcccc, 0x8888};
    static const uint8_t order[] = {022, 023, 032, 033, 011, 012, 021, 014, 041, 044, 013, 031,
                                    024, 042, 034, 043, 000, 001, 002, 003, 004, 005, 010, 015,
                                    020, 025, 030, 035, 040, 045, 050, 051, 052, 053, 054, 055};
    const Layer *layer = w->layer;
    uint16_t faint = 0xffff;
    for (i64 i = 0; i < MAX_SIDE; i++) {
        if (i >= w->side || corner.y + i * layer->y.rate >= layer->y.out) faint &= ~(0xf << 4 * i);
        if (i >= w->side || corner.x + i * layer->x.rate >= layer->x.out) faint &= ~(0x1111 << i);
    }
    for (size_t at = 0; at < sizeof order && faint; at++) {
        int i = order[at] / 8, j = order[at] % 8, seeing = rows[i] & columns[j];
        if (faint & seeing && reaches(w, tap_at(layer, corner, i, j, NULL), size)) faint &= ~seeing;
    }
    return faint;
}

/* Transform some channels of a tile's inputs. With gains, returns their largest sizes. */
INLINE Vector read_channels(const Winograd *w, Corner corner, const float *zeros, Range channels,
                            float *to, const float *gains, const int side) {
    const int span = side + 2;
    const float *pixels[MAX_SPAN * MAX_SPAN];
    Vector largest = splat(0);
    pixels[0] = tap_at(w->layer, corner, 0, 0, zeros);
    if (pixels[0] != zeros && tap_at(w->layer, corner, span - 1, span - 1, zeros) != zeros) {
        pixels[0] += channels.start;
        EACH_VECTOR(c, n, channels.stop - channels.start, {
            Vector size = read_vector(w, pixels, to, c, n, true, side);
            if (gains) largest = at_least(largest, size * load(gains + c));
        });
    } else {
        for (int i = 0; i < span; i++)
            for (int j = 0; j < span; j++)
                pixels[i * span + j] = tap_at(w->layer, corner, i, j, zeros) + channels.start;
        EACH_VECTOR(c, n, channels.stop - channels.start, {
            Vector size = read_vector(w, pixels, to, c, n, false, side);
            if (gains) largest = at_least(largest, size * load(gains + c));
        });
    }
    return largest;
}

/* Transform a tile's inputs, and return its faint outputs. */
INLINE uint16_t read_tile(const Winograd *w, Corner corner, const float *zeros, float *to,
                          const int side) {
    const Range all = {0, w->layer->channels};
    if (!w->gains) __builtin_unreachable();
    float size = largest_lane(read_channels(w, corner, zeros, all, to, w->gains, side));
    return size > 0 ? faint_outputs(w, corner, size / CONTRAST) : 0;
}

/* Write `height` by `width` outputs from [point][WIDEST] sums; return whether all were finite. */
INLINE bool write_outputs(const Layer *layer, const Finish finish, i64 corner, Panel panel,
                          const float *from, i64 height, i64 width, const int side) {
    const int span = side + 2;
    const i64 right = layer->x.rate * layer->output_pitch;
    const i64 down = layer->y.rate * layer->x.out * layer->output_pitch;
    float *output = layer->output;
    Vector poison = splat(0);
    EACH_VECTOR(c, n, min(panel.width, layer->filters - panel.start), {
        Vector columns[MAX_SPAN][MAX_SIDE], m[MAX_SPAN], y[MAX_SIDE];
        UNROLL for (int j = 0; j < span; j++) {
            UNROLL for (int i = 0; i < span; i++) m[i] = load(from + (i * span + j) * WIDEST + c);
            transform_output(m, columns[j], side);
        }
        i64 channel = panel.start + c, place = corner;
        UNROLL for (int i = 0; i < side; i++) {
            if (i >= height) break;
            ADVANCE(place, i ? down : channel);
            UNROLL for (int j = 0; j < span; j++) m[j] = columns[j][i];
            transform_output(m, y, side);
            poison += (side == 2 ? y[0] + y[1] : (y[0] + y[1]) + (y[2] + y[3])) * 0;
            UNROLL for (int j = 0; j < side; j++)
                if (j < width) emit(&finish, y[j], channel, output, place + j * right, n);
        }
    });
    return !any(is_nan(poison));
}

INLINE bool write_tile(const Layer *layer, Corner corner, Panel panel, const float *sums,
                       const int side) {
    const Finish finish = layer->finish;
    const Finish clamping = {finish.bias, NULL, NULL, finish.low, finish.high};
    i64 height = overlap(corner.y, layer->y.rate, side, layer->y.out).stop;
    i64 width = overlap(corner.x, layer->x.rate, side, layer->x.out).stop;
    i64 place = place_at(layer, corner);
    if (height == side && width == side && !finish.residual && !finish.slope)
        return write_outputs(layer, clamping, place, panel, sums, side, side, side);
    return write_outputs(layer, finish, place, panel, sums, height, width, side);
}

static void bend_tile(const Winograd *w, Corner corner, Panel panel) {
    const Layer *layer = w->layer;
    i64 places[MAX_SIDE * MAX_SIDE], count = 0;
    for (i64 i = 0; i < w->side * w->side; i++) {
        Corner at = {corner.image, corner.y + i / w->side * layer->y.rate,
                     corner.x + i % w->side * layer->x.rate};
        if (at.y < layer->y.out && at.x < layer->x.out) places[count++] = place_at(layer, at);
    }
    bend_places(layer, places, count, (Range){panel.start, panel.start + panel.width});
}

/* Outputs that wait to be computed directly, so that they share each reading of the weights. */
typedef struct {
    const float *rows[9][REDONE];
    i64 places[REDONE], count;
} Redo;

static void redo_waiting(const Layer *layer, Redo *redo, Panel panel) {
    if (!redo->count) return;
    multiply(&(Product){
        .rows = (const float **)redo->rows,
        .count = redo->count,
        .pitch = REDONE,
        .runs = 9,
        .depth = layer->channels,
        .step = 1,
        .weights = layer->weights + panel.start * 9 * layer->channels,
        .panel = panel,
        .layer = layer,
        .places = redo->places,
    });
    redo->count = 0;
}

static void redo_outputs(const Winograd *w, Redo *redo, Corner corner, uint16_t outputs,
                         Panel panel, const float *zeros) {
    const Layer *layer = w->layer;
    for (; outputs; outputs &= outputs - 1) {
        int i = __builtin_ctz(outputs) / MAX_SIDE, j = __builtin_ctz(outputs) % MAX_SIDE;
        Corner at = {corner.image, corner.y + i * layer->y.rate, corner.x + j * layer->x.rate};
        if (max(i, j) >= w->side || at.y >= layer->y.out || at.x >= layer->x.out) continue;
        for (int tap = 0; tap < 9; tap++)
            redo->rows[tap][redo->count] = tap_at(layer, at, tap / 3, tap % 3, zeros);
        redo->places[redo->count++] = place_at(layer, at);
        if (redo->count == REDONE) redo_waiting(layer, redo, panel);
    }
}

/* The transforms do little but wait for memory, and the products leave it idle. So between
 * products, a row of a tile at a time, fetch this panel's outputs and its share of the inputs of
 * the next block, whose corners follow this one's. */
static void fetch_tile_row(const Winograd *w, const Corner *corners, i64 tile, i64 i,
                           Panel panel) {
    const Layer *layer = w->layer;
    Corner at = corners[tile];
    at.y += i * layer->y.rate;
    for (i64 j = 0; j < w->side && at.y < layer->y.out && at.x < layer->x.out; j++) {
        fetch(layer->output + place_at(layer, at) + panel.start, panel.width);
        at.x += layer->x.rate;
    }
    at = corners[w->split.pitch + tile];
    for (i64 j = 0; j < w->side && at.image < layer->batch && panel.start < layer->channels; j++) {
        const float *pixel = tap_at(layer, at, i + 2, j + 2, NULL);
        if (pixel) fetch(pixel + panel.start, min(panel.width, layer->channels - panel.start));
    }
}

static void multiply_points(const Winograd *w, const WinogradScratch *s, Product p) {
    const i64 channels = w->layer->channels, points = (w->side + 2) * (w->side + 2);
    const bool last = p.panel.start + p.panel.width >= w->layer->filters;
    p.depth = channels;
    p.next = w->transformed + p.panel.start * points * channels;
    for (i64 point = 0, fetched = 0; point < points; point++) {
        for (; fetched * points < (point + 1) * p.count * w->side; fetched++)
            fetch_tile_row(w, s->corners, fetched / w->side, fetched % w->side, p.panel);
        p.weights = p.next;
        p.next =
            last && point + 1 == points ? w->transformed : p.weights + channels * p.panel.width;
        p.offset = point * w->input_pitch;
        p.sums = s->sums + point * WIDEST;
        if (channels > SLAB_DEPTH) multiply_in_slabs(p);
        else multiply(&p);
    }
}

/* Weights that serve few tiles, and only once, are better not written to memory at all. */
static void transform_and_multiply(const Winograd *w, const WinogradScratch *s, Product p) {
    const i64 channels = w->layer->channels, width = p.panel.width, tap_pitch = channels * width;
    const i64 points = (w->side + 2) * (w->side + 2);
    for (i64 first = 0; first < channels; first += SLICE_CHANNELS) {
        const float *taps = w->layer->weights + 9 * p.panel.start * channels + first * width;
        p.depth = min(SLICE_CHANNELS, channels - first);
        p.carry = first > 0;
        transform_stretch(taps, tap_pitch, p.depth * width, s->weights, SLICE_PITCH, w->side);
        for (i64 point = 0; point < points; point++) {
            p.weights = s->weights + point * SLICE_PITCH;
            p.next = point < 9 ? taps + point * tap_pitch + p.depth * width : NULL;
            p.offset = point * w->input_pitch + first;
            p.sums = s->sums + point * WIDEST;
            multiply(&p);
        }
    }
}

static void winograd_task(const void *plan, i64 index, Worker *worker) {
    const Winograd *w = plan;
    WinogradScratch s = winograd_scratch(w, worker->scratch);
    i64 block = index / w->split.groups;
    Range tiles = share(w->split.items, w->split.blocks, block);
    Range panels = share(w->split.panels, w->split.groups, index % w->split.groups);
    i64 count = tiles.stop - tiles.start;

    if (worker->memo < 0) memset(s.zeros, 0, 4 * w->row_pitch);
    for (i64 t = 0; t < count && worker->memo != block; t++) {
        float *row = s.inputs + t * w->row_pitch;
        s.rows[t] = row;
        s.corners[t] = corner_at(w, tiles.start + t);
        s.corners[w->split.pitch + t] = corner_at(w, tiles.stop + t);
        s.faint[t] = w->side == 2 ? read_tile(w, s.corners[t], s.zeros, row, 2)
                                  : read_tile(w, s.corners[t], s.zeros, row, 4);
    }
    worker->memo = block;

    for (i64 which = panels.start; which < panels.stop && !pool_stopped(worker); which++) {
        Panel panel = panel_at(w->layer->filters, which);
        Product p = {
            .rows = s.rows,
            .count = count,
            .runs = 1,
            .step = 1,
            .panel = panel,
            .sums_pitch = w->sums_pitch,
        };
        (w->transformed ? multiply_points : transform_and_multiply)(w, &s, p);
        Redo redo;
        redo.count = 0;
        for (i64 t = 0; t < count; t++) {
            const float *sums = s.sums + t * w->sums_pitch;
            bool finite = w->side == 2 ? write_tile(w->layer, s.corners[t], panel, sums, 2)
                                       : write_tile(w->layer, s.corners[t], panel, sums, 4);
            /* The transforms smear a NaN or an infinity over its tile. */
            uint16_t outputs = finite ? s.faint[t] : 0xffff;
            if (outputs) redo_outputs(w, &redo, s.corners[t], outputs, panel, s.zeros);
        }
        redo_waiting(w->layer, &redo, panel);
        for (i64 t = 0; t < count && w->layer->finish.curve; t++) bend_tile(w, s.corners[t], panel);
    }
}

static void winograd(Run *run, const Command *command) {
    const Layer *layer = &command->layer;
    const i64 side = command->side;
    Winograd w = {layer, command->transformed, command->gains, side, tile_count(layer->y, side),
                  tile_count(layer->x, side)};
    i64 depth = (side + 2) * (side + 2) * layer->channels;
    /* Small weights stay in cache beside a small block. Large ones stream past a large block. */
    i64 largest = clamp(depth * layer->filters / 4096, 12, 60);
    if (!w.transformed) largest = 60; /* Each block transforms all the weights. */
    i64 smallest = w.transformed ? min(largest, 24) : largest;
    w.split =
        split(run, layer->batch * w.down * w.across, smallest, largest, depth, layer->filters);
    /* An odd number of cache lines between points keeps them out of each other's cache sets. */
    w.row_pitch = round_up(layer->channels, LANES);
    w.input_pitch = round_up(w.split.pitch * w.row_pitch, 32) + 16;
    w.sums_pitch = round_up((side + 2) * (side + 2) * WIDEST, 32) + 16;
    pool_run(run, winograd_task, &w, w.split.blocks * w.split.groups,
             winograd_scratch(&w, NULL).bytes);
}
