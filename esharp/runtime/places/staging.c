/* Copies between the user's arrays and staging memory. One thread could not do that as fast as the
   bus takes the bytes, so the team shares a large copy. */
#include <string.h>

#include "launch.h"

typedef struct {
  es_box box;
  es_strided to, from;
  int first_axis; /* along which its runs of bytes are apart */
  int64_t run_bytes;
} box_copy;

int64_t es_bytes_of_box(const es_box *box) {
  int64_t bytes = box->element_size;
  for (int d = 0; d < box->rank; d++) bytes *= box->counts[d];
  return bytes;
}

es_strided es_packed(const es_box *box, char *start) {
  es_strided packed = {start};
  for (int64_t d = 0, step = box->element_size; d < box->rank; step *= box->counts[d++]) packed.steps[d] = step;
  return packed;
}

static void copy_share(const void *given, int thread, int threads) {
  const box_copy *job = given;
  const int64_t all = es_bytes_of_box(&job->box), end = es_part_start(all, threads, thread + 1);
  for (int64_t at = es_part_start(all, threads, thread), bytes; at < end; at += bytes) {
    const int64_t skipped = at % job->run_bytes, *counts = job->box.counts;
    char *to = job->to.start + skipped;
    const char *from = job->from.start + skipped;
    for (int64_t d = job->first_axis, left = at / job->run_bytes; left; left /= counts[d++])
      to += left % counts[d] * job->to.steps[d], from += left % counts[d] * job->from.steps[d];
    memcpy(to, from, bytes = es_least(job->run_bytes - skipped, end - at));
  }
}

void es_copy_box(int site, const es_box *box, es_strided to, es_strided from) {
  enum { BYTES_A_PIECE = 256 << 10, BYTES_A_CYCLE = 4 };
  box_copy job = {*box, to, from, 0, box->element_size};
  for (int d = 0; d < box->rank && to.steps[d] == job.run_bytes && from.steps[d] == job.run_bytes; d++)
    job.run_bytes *= box->counts[job.first_axis++];
  const int64_t bytes = es_bytes_of_box(box), pieces = bytes / BYTES_A_PIECE;
  const int threads = pieces > 1 ? es_threads_for(pieces, bytes / BYTES_A_CYCLE) : 1;
  if (threads > 1) es_run_region(threads, copy_share, &job);
  else copy_share(&job, 0, 1);
}

void es_copy_bytes(int site, void *to, const void *from, int64_t bytes) {
  es_copy_box(site, &(es_box){bytes}, (es_strided){to}, (es_strided){(char *)from});
}
