/* Launches a kernel of the user's, which stands for a whole procedure. Nothing says which of its
   threads touches what, so it runs uncut, on the first place, with all of each argument there. */
#include <string.h>

#include "launch.h"

enum { MOST_ALONG_X = INT32_MAX, MOST_ALONG_Y = 65535 };

typedef struct {
  es_own_way way;
  const es_wish *wishes;
} procedure;

int64_t es_extent_of(const CFI_cdesc_t *array, int axis) { return es_most(array->dim[axis].extent, 0); }

int64_t es_elements_of(const CFI_cdesc_t *array) {
  int64_t count = 1;
  for (int axis = 0; axis < array->rank; axis++) count *= es_extent_of(array, axis);
  return count;
}

static int64_t blocks_of(const es_wish *wish, int side) {
  return es_divide_up(wish->threads[side], side == ES_ALONG ? wish->block.x : wish->block.y);
}

/* The kernel has been found, so this kind of place has a wish. */
static es_outcome start(const es_work *work, es_place *place, es_chunk chunk, const es_memory *operands) {
  const es_launch *launch = work->launch;
  const es_wish *wish = ((const procedure *)launch->own_way)->wishes;
  while (strcmp(wish->kind, place->device.kind->name)) wish++;
  return ES_ASK(place, launch, ES_MAIN_QUEUE, &(es_call){
      .site = work->site, .function = *es_function_of(launch->kernel, place, false),
      .grid = {blocks_of(wish, ES_ALONG), blocks_of(wish, ES_ACROSS)}, .block = wish->block,
      .arguments = launch->arguments, .argument_count = launch->argument_count, .operands = operands});
}

static bool cannot_stream(const es_work *work) { return false; }

/* The standard forbids it, but the Fortran then gives an answer, and a kernel's threads would race. */
static bool stores_to_another(int count, const es_dummy *dummies) {
  for (const es_dummy *stored = dummies; stored < dummies + count; stored++)
    for (const es_dummy *other = dummies; other < dummies + count && stored->how & ES_WRITES; other++)
      if (other != stored && es_meet(es_span_of(stored->descriptor), es_span_of(other->descriptor))) return true;
  return false;
}

bool es_offload_procedure(es_kernel *kernel, int count, const es_dummy *dummies, int wish_count,
                          const es_wish *wishes) {
  if (stores_to_another(count, dummies)) return false;
  for (const es_wish *wish = wishes; wish < wishes + wish_count; wish++)
    if (wish->threads[ES_ALONG] <= 0 || blocks_of(wish, ES_ALONG) > MOST_ALONG_X ||
        wish->threads[ES_ACROSS] <= 0 || blocks_of(wish, ES_ACROSS) > MOST_ALONG_Y)
      return false;
  es_operand operands[count];
  es_touch touches[2 * count];
  es_axis axes[count];
  es_argument arguments[count * (1 + ES_MAX_RANK)];
  int64_t extents[count][ES_MAX_RANK];
  const procedure own = {{{1, 1}, start, cannot_stream}, wishes};
  es_launch launch = {.kernel = kernel, .row = 1, .rows = 1, .is_demanded = true, .operands = operands,
                      .touches = touches, .arguments = arguments, .own_way = &own.way};
  for (int n = 0; n < count; n++) {
    const CFI_cdesc_t *of = dummies[n].descriptor;
    const int64_t size = of->elem_len, elements = es_elements_of(of);
    if (dummies[n].passing == ES_BY_VALUE) {
      arguments[launch.argument_count++] = (es_argument){of->base_addr, size};
      continue;
    }
    if (elements && !es_is_contiguous(of)) return false;
    const int operand = launch.operand_count++, how = dummies[n].how;
    /* We do not know what a structure needs, but its size is a multiple of that. */
    const int64_t alignment = es_least(size & -size, of->type == CFI_type_struct ? 8 : 16);
    operands[operand] = (es_operand){of->base_addr, size, es_most(alignment, 1), how & ~ES_WRITES};
    axes[n] = (es_axis){0, elements, 1, elements, size};
    /* Even of INTENT(OUT), gfortran keeps what the procedure does not store. */
    touches[launch.touch_count++] = (es_touch){operand, ES_READS, 1, &axes[n]};
    if (how & ES_WRITES) touches[launch.touch_count++] = (es_touch){operand, ES_WRITES, 1, &axes[n]};
    arguments[launch.argument_count++] = (es_argument)ES_OPERAND(operand);
    for (int axis = 0; dummies[n].passing == ES_WITH_EXTENTS && axis < of->rank; axis++) {
      extents[n][axis] = es_extent_of(of, axis);
      arguments[launch.argument_count++] = (es_argument){&extents[n][axis], sizeof(int64_t)};
    }
  }
  if (esharp_profiling) esharp_count(kernel->site);
  const bool has_run = es_offload(&launch);
  if (esharp_profiling && !has_run) es_recount_as_inline(kernel->site);
  return has_run;
}
