/* How a kernel's threads share out one side of its chunk. This is both CUDA C++ and OpenCL C. */

/* A thread takes the positions first, first + step, ... below `end`. Those that it shares them with
   start at `origin`: the whole grid, or in a kernel that reduces, its block. */
typedef struct {
  int64_t origin, first, end, step;
} es_turns;

ES_FUNCTION es_turns es_turns_of(es_side side, bool reduces, int64_t block, int64_t blocks,
                                 unsigned thread, unsigned threads) {
  const int64_t origin = side.first + block * side.span;
  const int64_t end = side.end - origin < side.span ? side.end : origin + side.span;
  const es_turns in_block = {origin, origin + thread, end, threads};
  const es_turns in_grid = {side.first, side.first + block * threads + thread, side.end,
                            blocks * threads};
  return reduces ? in_block : in_grid;
}
