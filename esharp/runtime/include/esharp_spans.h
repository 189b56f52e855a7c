/* A span is the memory of some evenly spaced elements. Before a site runs, the host measures what
   it will touch, and asks whether any of that overlaps. */
#ifndef ESHARP_SPANS_H
#define ESHARP_SPANS_H

#include "esharp.h"

enum { ES_SPAN_AXES = 7 };

typedef struct {
  int64_t bytes;     /* of one element; 0 if the span is empty */
  int64_t origin;    /* the address of its first element */
  int64_t low, high; /* the lowest address that it covers, and the one after the highest */
  int64_t rank, stride[ES_SPAN_AXES], count[ES_SPAN_AXES]; /* strides are in bytes */
} es_span;

void es_span_of_view(es_span *span, const es_view *view);

/* For a module variable that a site cannot name. */
#define ES_DEFINE_HIDDEN_SPAN(name, accessor) \
  void accessor(es_view *);                   \
  void name(es_span *span) {                  \
    es_view view = {0};                       \
    accessor(&view);                          \
    es_span_of_view(span, &view);             \
  }

#endif
