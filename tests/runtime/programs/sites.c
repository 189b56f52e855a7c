/* What kernels.c would define. */
#include "esharp.h"

#ifndef ALWAYS_PARALLEL
#define ALWAYS_PARALLEL false
#endif
#ifndef EXTRA_STACK
#define EXTRA_STACK 0
#endif

static const es_site es_sites[] = {
    {"first.f90", 10}, {"second.f90", 20}, {"third.f90", 30},
    {"fourth.f90", 40}, {"fifth.f90", 50}, {"never.f90", 60},
    {"a \"quote\", a \\, a \t, \xc3\xa9 and \xe9.f90", 70}};

#define ES_UNIT esharp_unit
ES_DEFINE_UNIT(es_sites, sizeof es_sites / sizeof *es_sites, ALWAYS_PARALLEL, EXTRA_STACK)
