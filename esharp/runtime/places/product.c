/* Launches c = matmul(a, b), through the kind's library if it has one, or else our tiled kernel.

   Our kernel adds each element's terms in order, so its bits do not depend on how c is cut. A
   library's may, so it is given tiles of c that depend on the sizes alone. */
#include "launch.h"

enum { C, A, B };
enum { MOST_ROWS_IN_TILE = 8192, MOST_COLUMNS_IN_TILE = 2048, MOST_ALONG_Y = 65535 };

typedef struct {
  es_own_way way; /* its grain is a tile */
  es_product whole;
} product;

static const product *product_of(const es_work *work) { return (const product *)work->launch->own_way; }

/* What a chunk of c needs of each matrix. */
static es_product part_of(es_product part, es_chunk chunk) {
  const int row_users[] = {C, A}, column_users[] = {C, B};
  for (int n = 0; n < 2; n++) {
    const int rows = row_users[n], columns = column_users[n];
    part.memories[rows].offset += chunk.first[ES_ALONG] * part.matrices[rows].row_step;
    part.matrices[rows].rows = es_length_of(chunk, ES_ALONG);
    part.memories[columns].offset += chunk.first[ES_ACROSS] * part.matrices[columns].column_step;
    part.matrices[columns].columns = es_length_of(chunk, ES_ACROSS);
  }
  return part;
}

/* Tiles are numbered down the columns. */
static int64_t tiles_in(const es_matrix *c, const int64_t tile[2]) {
  return es_divide_up(c->rows, tile[ES_ALONG]) * es_divide_up(c->columns, tile[ES_ACROSS]);
}

static es_chunk tile_at(const es_matrix *c, const int64_t tile[2], int64_t number) {
  const int64_t down = es_divide_up(c->rows, tile[ES_ALONG]);
  const int64_t top = number % down * tile[ES_ALONG], edge = number / down * tile[ES_ACROSS];
  return (es_chunk){{top, edge}, {es_least(top + tile[ES_ALONG], c->rows), es_least(edge + tile[ES_ACROSS], c->columns)}};
}

/* A library takes 0.1 s to load, or seconds to compile its kernels, which a small product cannot repay. */
static bool is_large(const es_product *whole) {
  enum { LEAST_SIDE = 16, LEAST_TERMS = 1 << 18 };
  const int64_t rows = whole->matrices[C].rows, columns = whole->matrices[C].columns;
  const int64_t terms = whole->matrices[A].columns;
  return es_least(es_least(rows, columns), terms) >= LEAST_SIDE &&
         rows * columns >= es_divide_up(LEAST_TERMS, terms);
}

static bool by_library(const es_work *work, es_place *place, int queue, const es_product *part) {
  const es_matrix *c = &part->matrices[C];
  if (!place->device.kind->multiply || !es_device_blas || !is_large(&product_of(work)->whole)) return false;
  for (int64_t number = 0; number < tiles_in(c, work->shape.grain); number++) {
    const es_product tile = part_of(*part, tile_at(c, work->shape.grain, number));
    if (!ES_ASK(place, multiply, queue, &tile)) return false;
  }
  return true;
}

static es_outcome multiply(const es_work *work, es_place *place, int queue, const es_product *part) {
  if (by_library(work, place, queue, part)) return ES_DONE;
  es_argument arguments[6];
  for (int n = C; n <= B; n++) {
    arguments[2 * n] = (es_argument){.operand = n};
    arguments[2 * n + 1] = (es_argument){&part->matrices[n], sizeof(es_matrix)};
  }
  const es_matrix *c = &part->matrices[C];
  const es_extents grid = {es_divide_up(c->rows, ES_TILE), es_least(es_divide_up(c->columns, ES_TILE), MOST_ALONG_Y)};
  return ES_ASK(place, launch, queue, &(es_call){
      .site = work->site, .function = *es_function_of(work->launch->kernel, place, false), .grid = grid,
      .block = {ES_BLOCK, 1}, .arguments = arguments, .argument_count = 6, .operands = part->memories});
}

static es_outcome start_chunk(const es_work *work, es_place *place, es_chunk chunk, const es_memory *operands) {
  es_product whole = product_of(work)->whole;
  for (int n = C; n <= B; n++) whole.memories[n] = operands[n];
  const es_product part = part_of(whole, chunk);
  return multiply(work, place, ES_MAIN_QUEUE, &part);
}

/* ---- Streaming: a slot holds a tile of c, its rows of a and its columns of b, all packed ---- */

static int64_t streamed_tile[2];
static int64_t columns_in_slot[ES_MOST_PLACES][ES_QUEUES]; /* the first of those of b, or -1 */

static int64_t bytes_for(const es_product *whole, int64_t rows, int64_t columns) {
  const int64_t terms = whole->matrices[A].columns, size = whole->element_size;
  return es_aligned(rows * columns * size) + es_aligned(rows * terms * size) + es_aligned(terms * columns * size);
}

/* The library's own tile if that fits. The columns of b stay in a slot, so rows are given up first. */
static int64_t plan(const es_work *work, int64_t bytes) {
  const es_product *whole = &product_of(work)->whole;
  int64_t rows = work->shape.grain[ES_ALONG], columns = work->shape.grain[ES_ACROSS];
  while (bytes_for(whole, rows, columns) > bytes) {
    int64_t *side = 2 * rows > columns && rows > 1 ? &rows : &columns;
    if (*side == 1) return 0;
    *side = *side > ES_TILE ? (*side - 1) / ES_TILE * ES_TILE : *side - 1;
  }
  streamed_tile[ES_ALONG] = rows, streamed_tile[ES_ACROSS] = columns;
  for (int place = 0; place < es_place_count; place++)
    for (int queue = 0; queue < ES_QUEUES; queue++) columns_in_slot[place][queue] = -1;
  return tiles_in(&whole->matrices[C], streamed_tile);
}

/* The tile's matrices as they lie on the host, where an offset is an address, and in the slot. */
typedef struct {
  es_chunk chunk;
  es_product host, packed;
} staged_tile;

static staged_tile staged(const es_work *work, const es_slot *slot, int64_t number) {
  const es_product *whole = &product_of(work)->whole;
  staged_tile tile = {tile_at(&whole->matrices[C], streamed_tile, number)};
  tile.host = tile.packed = part_of(*whole, tile.chunk);
  int64_t offset = 0;
  for (int n = B; n >= C; n--) {
    es_matrix *matrix = &tile.packed.matrices[n];
    matrix->row_step = whole->element_size, matrix->column_step = matrix->rows * whole->element_size;
    tile.packed.memories[n] = (es_memory){slot->block.buffer, offset};
    offset += es_aligned(matrix->columns * matrix->column_step);
  }
  return tile;
}

static int64_t packed_bytes(const staged_tile *tile, int n) {
  return tile->packed.matrices[n].columns * tile->packed.matrices[n].column_step;
}

static void repack(const staged_tile *tile, const es_slot *slot, int n) {
  const es_matrix *matrix = &tile->host.matrices[n];
  const es_box box = {tile->host.element_size, 2, {matrix->rows, matrix->columns}};
  const es_strided host = {(char *)tile->host.memories[n].offset, {matrix->row_step, matrix->column_step}};
  const es_strided packed = es_packed(&box, slot->staging + tile->packed.memories[n].offset);
  es_copy_box(tile->host.site, &box, n == C ? host : packed, n == C ? packed : host);
  es_note_bytes(tile->host.site, (n != C) * packed_bytes(tile, n), (n == C) * packed_bytes(tile, n));
}

static es_outcome start_tile(const es_work *work, const es_slot *slot, int64_t number) {
  const staged_tile tile = staged(work, slot, number);
  const es_memory *memories = tile.packed.memories;
  int64_t *columns = &columns_in_slot[slot->place - es_places][slot->queue];
  for (int n = A; n <= (*columns == tile.chunk.first[ES_ACROSS] ? A : B) && packed_bytes(&tile, n); n++) {
    repack(&tile, slot, n);
    ES_ASK(slot->place, send, slot->queue, memories[n], slot->staging + memories[n].offset, packed_bytes(&tile, n));
  }
  *columns = tile.chunk.first[ES_ACROSS];
  const es_outcome outcome = multiply(work, slot->place, slot->queue, &tile.packed);
  if (outcome == ES_DONE)
    ES_ASK(slot->place, fetch, slot->queue, slot->staging + memories[C].offset, memories[C], packed_bytes(&tile, C));
  return outcome;
}

static void finish_tile(const es_work *work, const es_slot *slot, int64_t number) {
  const staged_tile tile = staged(work, slot, number);
  repack(&tile, slot, C);
}

static bool stream_tiles(const es_work *work) {
  const es_product *whole = &product_of(work)->whole;
  const int64_t *tile = work->shape.grain;
  es_hand_to_host(work->whole);
  es_begin_use();
  return es_run_stream(&(es_stream){work, es_place_count, ES_MOST_SLOTS, .least_bytes = bytes_for(whole, 1, 1),
                                    .ample_bytes = bytes_for(whole, tile[ES_ALONG], tile[ES_ACROSS]),
                                    .plan = plan, .start = start_tile, .finish = finish_tile});
}

/* ---- The offer ---- */

bool es_offload_product(es_kernel *kernel, const CFI_cdesc_t *const arrays[3], const int how[3]) {
  product own = {{.start = start_chunk, .stream = stream_tiles}, {kernel->site, arrays[C]->type, arrays[C]->elem_len}};
  es_operand operands[3];
  es_axis axes[3][2];
  es_touch touches[3];
  for (int n = C; n <= B; n++) {
    const CFI_dim_t *dim = arrays[n]->dim;
    const es_matrix m = {es_most(dim[0].extent, 0), es_most(dim[1].extent, 0), dim[0].sm, dim[1].sm};
    own.whole.matrices[n] = m;
    own.whole.memories[n] = (es_memory){0, (intptr_t)arrays[n]->base_addr};
    operands[n] = (es_operand){arrays[n]->base_addr, arrays[n]->elem_len, arrays[n]->elem_len, how[n], .argument = n + 1};
    axes[n][0] = (es_axis){0, m.rows, 1, m.rows, m.row_step, .index = n == B ? 0 : 1};
    axes[n][1] = (es_axis){0, m.columns, 1, m.columns, m.column_step, .index = n == A ? 0 : 2};
    touches[n] = (es_touch){n, n == C ? ES_WRITES | ES_FILLS : ES_READS, 2, axes[n]};
  }
  const es_matrix *c = &own.whole.matrices[C], *a = &own.whole.matrices[A], *b = &own.whole.matrices[B];
  /* The CPU's product reports this. */
  if (a->columns != b->rows || c->rows != a->rows || c->columns != b->columns) return false;
  /* Even a small product has two tiles, if each can keep a block of threads busy. */
  const int64_t half = es_divide_up(c->columns, 2 * ES_TILE) * ES_TILE;
  own.way.grain[ES_ALONG] = es_least(c->rows, MOST_ROWS_IN_TILE);
  own.way.grain[ES_ACROSS] = es_least(es_least(half, c->columns), MOST_COLUMNS_IN_TILE);
  /* Tiles keep a CPU's vector units busier than a plain loop does. */
  const double cycles_a_term = 0.5;
  return es_offload(&(es_launch){
      .kernel = kernel, .row = c->rows, .rows = c->columns, .rank = 2, .extents = (int64_t[]){c->rows, c->columns},
      .cycles = 1 + cycles_a_term * a->columns, .operand_count = 3, .operands = operands, .touch_count = 3,
      .touches = touches, .own_way = &own.way});
}
