/* A product that skips the zeros of each row, of which a ReLU leaves about half.
 *
 * Rows have their zeros in different places, so a weight that is loaded serves one row alone. That
 * is nearly as quick as long as the weights are in the first-level cache: hence one word of the
 * depth at a time, for all the rows. The weights must be finite. The terms are summed in the order
 * of `multiply`, so the two give the same bits.
 */

enum { WORD = 64, SPARSE_VECTORS = 8, SPARSE_WIDEST = SPARSE_VECTORS * LANES };

/* Whether to skip zeros, if this share of the values is not zero. The costs are measured. */
static bool skipping_pays(float density, i64 depth, i64 filters) {
    const float vectors = min(ceil_div(filters, LANES), SPARSE_VECTORS);
    const float terms = (float)depth / ceil_div(depth, WORD);
    return density * terms * (vectors + 2.3f) + 2 * vectors + 30 < terms * vectors;
}

/* How many panels from this one on, and before `stop`, one sparse product can take. */
static i64 panels_abreast(i64 filters, i64 first, i64 stop) {
    i64 count = 1, width = panel_at(filters, first).width;
    while (count < SPARSE_VECTORS / PANEL && first + count < stop &&
           panel_at(filters, first + count).width == width)
        count++;
    return count;
}

/* A bit for each of up to WORD values that is not zero. */
INLINE uint64_t nonzero_word(const float *values, i64 count) {
    uint64_t bits = 0;
    if (count >= WORD) {
        UNROLL for (int k = 0; k < WORD; k += LANES) bits |= nonzero_lanes(load(values + k)) << k;
    } else {
        EACH_VECTOR(k, n, count, bits |= nonzero_lanes(load_some(values + k, n)) << k);
    }
    return bits;
}

/* One word of one run of a product. */
typedef struct {
    const float *const *rows;
    const uint64_t *masks;
    const float *weights, *next;
    i64 offset;
    bool first, last;
} Word;

#define EACH_PANEL UNROLL for (int g = 0; g < panels; g++)
#define EACH_COLUMN UNROLL for (int v = 0; v < panels * vectors; v++)

/* Add the term of a mask's lowest bit, and clear that. */
INLINE void add_term(Vector *sums, uint64_t *mask, const float *row,
                     const float *const *weights, const int vectors, const int panels) {
    const i64 k = __builtin_ctzll(*mask);
    const Vector value = splat(row[k]);
    *mask &= *mask - 1;
    EACH_PANEL {
        const float *w = weights[g] + k * vectors * LANES;
        __asm__("" : "+r"(w)); /* An indexed address would cost some CPUs a second operation. */
        UNROLL for (int v = 0; v < vectors; v++)
            sums[g * vectors + v] += value * load(w + v * LANES);
    }
}

INLINE void end_row(const Product *p, i64 r, Vector *sums, const int vectors, const int panels) {
    const Layer *layer = p->layer;
    if (p->carry) EACH_COLUMN sums[v] += load(p->sums + r * p->sums_pitch + v * LANES);
    if (!layer) {
        float *to = p->sums + r * p->sums_pitch;
        EACH_COLUMN store(to + v * LANES, sums[v]);
        return;
    }
    const Finish finish = layer->finish;
    const i64 start = p->panel.start, place = p->places[r] + start;
    const i64 last = layer->filters - start - (panels * vectors - 1) * LANES;
    float *output = layer->output;
    EACH_COLUMN emit(&finish, sums[v], start + v * LANES, output, place + v * LANES,
                     v < panels * vectors - 1 ? LANES : last);
}

/* Fetch what a later row will need, and this row's share of the next word's weights. */
INLINE void fetch_for_row(const Product *p, const Word *word, i64 r, i64 share, const int vectors,
                          const int panels) {
    const i64 later = min(r + 2, p->count - 1), floats = WORD * vectors * LANES;
    UNROLL for (int k = 0; k < WORD; k += 16)
        __builtin_prefetch(word->rows[later] + word->offset + k);
    if (word->next && r * share < floats)
        EACH_PANEL fetch(word->next + g * p->panel_pitch + r * share, share);
    if (word->last && p->layer) {
        const i64 place = p->places[later] + p->panel.start;
        const float *residual = p->layer->finish.residual;
        UNROLL for (int at = 0; at < panels * vectors * LANES; at += 16) {
            __builtin_prefetch(p->layer->output + place + at, 1);
            if (residual) __builtin_prefetch(residual + place + at);
        }
    }
}

INLINE void add_word(const Product *p, const Word word, const int vectors, const int panels) {
    /* It takes eight sums to keep the multipliers busy, so narrow rows go in pairs. */
    const int together = 2 * panels * vectors <= SPARSE_VECTORS ? 2 : 1;
    const i64 count = p->count, width = panels * vectors * LANES;
    const i64 share = round_up(ceil_div(WORD * vectors * LANES, count), 16);
    const float *weights[SPARSE_VECTORS / PANEL];
    float *partial = p->partial;
    EACH_PANEL weights[g] = word.weights + g * p->panel_pitch;
    for (i64 first = 0; first < count; first += together) {
        Vector sums[2][SPARSE_VECTORS];
        const float *row[2];
        uint64_t masks[2];
        UNROLL for (int t = 0; t < together; t++) {
            const i64 r = min(first + t, count - 1);
            fetch_for_row(p, &word, r, share, vectors, panels);
            row[t] = word.rows[r] + word.offset;
            masks[t] = first + t < count ? word.masks[r] : 0;
            if (word.first) EACH_COLUMN sums[t][v] = splat(0);
            else EACH_COLUMN sums[t][v] = load(partial + r * width + v * LANES);
        }
        while (together == 2 && masks[0] && masks[1])
            UNROLL for (int t = 0; t < 2; t++)
                add_term(sums[t], masks + t, row[t], weights, vectors, panels);
        UNROLL for (int t = 0; t < together; t++) {
            if (first + t == count) break;
            while (masks[t]) add_term(sums[t], masks + t, row[t], weights, vectors, panels);
            if (word.last) end_row(p, first + t, sums[t], vectors, panels);
            else EACH_COLUMN store(partial + (first + t) * width + v * LANES, sums[t][v]);
        }
    }
}

#define DEFINE_WORD(vectors, panels)                                            \
    static void word_##vectors##x##panels(const Product *p, const Word *word) { \
        add_word(p, *word, vectors, panels);                                    \
    }
#define NAME_WORD(vectors, panels) word_##vectors##x##panels,
#if PANEL == 4
#define EACH_WORD(F) F(1, 1) F(2, 1) F(3, 1) F(4, 1) F(1, 2) F(2, 2) F(3, 2) F(4, 2)
#else
#define EACH_WORD(F) F(1, 1) F(2, 1) F(1, 2) F(2, 2) F(1, 3) F(2, 3) F(1, 4) F(2, 4)
#endif

EACH_WORD(DEFINE_WORD)

/* Fetch only the weights that one word of a few rows will use. */
static void fetch_used(const Product *p, const uint64_t *masks, const float *weights) {
    uint64_t used = 0;
    for (i64 r = 0; r < p->count; r++) used |= masks[r];
    for (; used; used &= used - 1)
        for (i64 g = 0; g < p->panels; g++)
            fetch(weights + g * p->panel_pitch + __builtin_ctzll(used) * p->panel.width,
                  p->panel.width);
}

/* There must be at least one run, and a step of 1. */
static void multiply_sparse(const Product *p) {
    static void (*const shapes[])(const Product *, const Word *) = {EACH_WORD(NAME_WORD)};
    const i64 shape = (p->panels - 1) * PANEL + p->panel.width / LANES - 1;
    Word word = {.masks = p->masks, .weights = p->weights, .first = true};
    for (i64 run = 0; run < p->runs; run++) {
        word.rows = p->rows + run * p->pitch;
        for (i64 k = 0; k < p->depth; k += WORD, word.masks += p->pitch) {
            const float *after = word.weights + min(WORD, p->depth - k) * p->panel.width;
            word.offset = p->offset + k;
            word.last = run == p->runs - 1 && k + WORD >= p->depth;
            word.next = !p->next || p->count < ROWS ? NULL : word.last ? p->next : after;
            if (p->next && p->count < ROWS && !(word.last && p->layer))
                fetch_used(p, word.masks + p->pitch, after);
            shapes[shape](p, &word);
            word.weights = after;
            word.first = false;
        }
    }
}
