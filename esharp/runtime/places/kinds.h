/* The kinds of place, as ESHARP_DEVICE and the profile name them. `auto` tries them in this order. */
#ifndef ESHARP_KINDS_H
#define ESHARP_KINDS_H

#define ES_KIND_NAMES "cuda", "opencl"

static const char *const es_kind_names[] __attribute__((unused)) = {ES_KIND_NAMES};
enum { ES_KINDS = sizeof es_kind_names / sizeof *es_kind_names };

#endif
