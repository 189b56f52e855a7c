/* How a kernel joins a chain: a queue of loops that run together when the host needs their work. */
#ifndef ESHARP_CHAINS_H
#define ESHARP_CHAINS_H

/* A list of these says which bytes each element of a loop may touch. ES_READS or ES_WRITES gives
   those of the first element, and the moves that follow it are added up. */
typedef struct {
  enum { ES_A_READ, ES_A_WRITE, ES_WITH_AN_INDEX, ES_IN_A_RANGE, ES_THE_STORES } kind;
  int axis;
  int64_t bytes, count, turns;
} es_chain_touch;

#define ES_READS(array, offset, size) {ES_A_READ, 0, (int64_t)(array) + (offset), size, 0}
#define ES_WRITES(array, offset, size) {ES_A_WRITE, 0, (int64_t)(array) + (offset), size, 0}
/* One stride for each step of an index. */
#define ES_ALONG(axis, stride) {ES_WITH_AN_INDEX, axis, stride, 0, 0}
/* The same with a head start, and back by a period once it has come that far. */
#define ES_ROUND(axis, stride, turns, period) {ES_WITH_AN_INDEX, axis, stride, period, turns}
/* Any number of strides below the count. */
#define ES_ACROSS(stride, count) {ES_IN_A_RANGE, 0, stride, count, 0}
/* In a loop with a window, the touches after this are those of the part that stores. */
#define ES_THEN_STORES {ES_THE_STORES, 0, 0, 0, 0}

typedef struct {
  int64_t extent[ES_MAX_RANK]; /* before any rows were joined */
  const es_chain_touch *touches;
  int touch_count;
  const void *operands;
  int64_t operand_bytes;
  const bool *streams; /* among the operands, if it may store without caching */
  es_map_body *body;
  /* As for es_roll and es_reduce. */
  es_map_body *store;
  int64_t reach, size;
  es_reduce_body *reducing;
  es_combine *combine;
  void *total;
} es_link;

#define ES_LINK(list, given)                                                    \
  .touches = list, .touch_count = sizeof list / sizeof *list, .operands = &given, \
  .operand_bytes = sizeof given

/* If so, es_defer must take the loop. A loop with a total ends the chain, and is done on return. */
bool es_may_defer(const es_space *space, bool has_total);
void es_defer(int site, const es_space *space, const es_link *link);

#endif
