/* What team.c and workers.c know of each other. */
#ifndef ESHARP_WORKERS_H
#define ESHARP_WORKERS_H

#include "runtime.h"

typedef struct {
  double seconds;
  uint64_t raised; /* floating-point exception flags */
} es_outcome;

/* What each thread of a region is to do. */
typedef struct es_order {
  es_outcome (*run)(const struct es_order *order, int thread);
  es_share *share;
  const void *job;
  uint64_t float_state;
  int threads;
  bool may_be_stopped;
} es_order;

/* A team serves one calling thread at a time. */
typedef struct es_team es_team;

/* Lowers `*threads` to what can be had. The result is null if that is 1. */
es_team *es_take_team(int *threads);
/* Has all shares done, gives the team back, and returns the sum of their outcomes. Takes from
   `threads` each worker whose share the caller had to do. */
es_outcome es_share_out(es_team *team, const es_order *order, int *threads);

/* For a loop that spins. */
static inline void relax(void) {
#if defined __x86_64__
  __builtin_ia32_pause();
#elif defined __aarch64__
  __asm__ volatile("isb");
#endif
}

#endif
