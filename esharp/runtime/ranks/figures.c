/* Brings each rank's counts to rank 0, which writes the one profile. */
#include <stdlib.h>
#include <sys/resource.h>

#include "ranks.h"

typedef struct {
  es_rank_figures figures;
  struct {
    int64_t to_device, between_places;
  } sites[];
} report;

static int site_count; /* of the executable's own, which all ranks number alike */

void es_start_figures(void) { site_count = es_site_count; }

void es_gather_figures(void) {
  const size_t bytes = sizeof(report) + site_count * sizeof ((report *)0)->sites[0];
  report *own = es_zeroed(bytes, 1);
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  own->figures = es_figures, own->figures.peak_bytes = usage.ru_maxrss * 1024;
  if (es_this_rank != 0) {
    for (int site = 0; site < site_count; site++) {
      own->sites[site].to_device = es_records[site]->to_device;
      own->sites[site].between_places = es_records[site]->between_places;
    }
    es_post(true, 0, ES_FIGURES_TAG, own, bytes);
    return es_finish_posts();
  }
  es_rank_figures *all = es_add_ranks_to_profile(es_rank_count);
  all[0] = own->figures;
  for (int rank = 1; rank < es_rank_count; rank++) {
    es_post(false, rank, ES_FIGURES_TAG, own, bytes);
    es_finish_posts();
    all[rank] = own->figures;
    for (int site = 0; site < site_count; site++) {
      es_records[site]->to_device += own->sites[site].to_device;
      es_records[site]->between_places += own->sites[site].between_places;
    }
  }
  free(own);
}
