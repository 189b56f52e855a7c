/* What a kernel that is built with --distribute needs, so that any rank can run a part of its loop. */
#ifndef ESHARP_RANKS_H
#define ESHARP_RANKS_H

/* The arguments of es_map, es_roll, es_reduce or es_relay. What that one does not take is 0. */
typedef struct {
  const void *operands;
  int64_t operand_bytes;
  const void *const *addresses; /* on rank 0, of the entry point's arguments */
  bool *const *settled; /* among the operands, if a match ends the search. Each rank has its own */
  es_map_body *body, *store;
  int64_t reach, size;
  es_reduce_body *reducing;
  es_combine *combine;
  void *total;
  const es_parts *parts;
  bool has_own_team; /* the body takes all of a rank's part at once */
} es_loop;

#define ES_GIVEN(given) .operands = &given, .operand_bytes = sizeof given

/* Runs the loop that the host has just offered. After false, all its data is on this rank. */
bool es_spread(int site, const es_space *space, const es_loop *loop);

/* Operands and descriptors hold rank 0's addresses. A rank has those bytes at (address + shift) & mask. */
extern ES_HIDDEN int64_t es_shift, es_mask;
#define ES_HERE(address) ((address) ? (void *)(((int64_t)(address) + es_shift) & es_mask) : NULL)

#endif
