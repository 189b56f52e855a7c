/* Counts the runs of each site, and notes the tier and the threads that it had.

   Every run of parallel code is counted. A run that stays inline may take a nanosecond, which is
   less than to count it does. So those are counted only while an allowance lasts, which each sample
   renews. */
#include <stdatomic.h>

#include "profile.h"

/* Weak, because the Fortran module defines them too. */
__attribute__((weak)) bool esharp_profiling, esharp_counting;

static void list_after_loop(es_entry *statement, es_entry *loop) {
  es_entry *before = loop;
  while (before->next && before->next->leader == loop) before = before->next;
  statement->leader = loop;
  statement->next = before->next;
  before->next = statement;
  if (es_the_profile->last == before) es_the_profile->last = statement;
}

void es_add_to_profile(const es_site_record *records, int count) {
  es_profile *profile = es_the_profile;
  es_entry *entries = es_profile_memory(count * sizeof *entries), *leader = entries;
  for (int site = 0; site < count; site++) {
    es_entry *new = &entries[site];
    *new = (es_entry){.record = &records[site], .source = *records[site].source};
    new->source.file = es_text("%s", new->source.file);
    if (new->source.is_in_loop) {
      list_after_loop(new, &entries[new->source.loop]);
      continue;
    }
    if (!new->source.is_fused) leader = new;
    new->leader = leader;
    leader->last_line = new->source.line;
    *(profile->first ? &profile->last->next : &profile->first) = new;
    profile->last = new;
  }
}

const char *es_tier_name(const es_site_record *runs) {
  static const char *const names[] = {
      [ES_SERIAL] = "serial", [ES_SIMD] = "simd", [ES_THREADS] = "threads",
      [ES_ON_DEVICE] = ES_KIND_NAMES};
  return names[runs->tier];
}

void esharp_count(int site) {
  es_site_record *runs = es_records[site];
  if (!es_is_sampled_thread()) {
    runs->other_calls++;
    return;
  }
  runs->own_calls++;
  *(es_inside_site ? &es_the_profile->inner : &es_the_profile->current) = runs;
}

void es_note_site(int site) {
  if (es_is_sampled_thread()) es_the_profile->current = es_records[site];
}

void es_recount_as_inline(int site) {
  es_site_record *runs = es_records[site];
  if (es_is_sampled_thread()) {
    runs->own_calls--, runs->own_inline_calls++;
  } else {
    runs->other_calls--;
    runs->other_inline_calls++;
  }
}

/* Threads may race for the allowance, which need not be exact. */
void esharp_count_inline(int site) {
  if (es_is_sampled_thread()) es_records[site]->own_inline_calls++;
  else es_records[site]->other_inline_calls++;
  if (--es_the_profile->inline_runs_left > 0) return;
  es_the_profile->has_missed_inline_runs = true;
  esharp_counting = false;
}

void es_allow_inline_counts(int64_t runs) {
  if (es_the_profile->inline_runs_left < runs) es_the_profile->inline_runs_left = runs;
  for (es_copy *each = es_the_profile->copies; each; each = each->next) *each->is_counting = true;
}

static void raise_to(_Atomic int *most, int value) {
  int seen = *most;
  while (seen < value && !atomic_compare_exchange_weak(most, &seen, value)) {}
}

void es_record_run(int site, es_tier tier, int threads) {
  raise_to(&es_records[site]->tier, tier);
  raise_to(&es_records[site]->threads, threads);
}

void es_note_bytes(int site, int64_t to_device, int64_t to_host) {
  if (!esharp_profiling) return;
  es_records[site]->to_device += to_device;
  es_records[site]->to_host += to_host;
}
