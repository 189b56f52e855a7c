/* Each executable and shared library has its own copy of the runtime. This is all that they share. */
#ifndef ESHARP_PROCESS_H
#define ESHARP_PROCESS_H

#include "runtime.h"

typedef enum { ES_SETTINGS_PART, ES_PROFILE_PART, ES_TEAM_PART, ES_DEVICE_PART, ES_PARTS } es_part;
enum { ES_PART_BYTES = 4096 };

/* Memory that starts as zeros, is the same for every copy, and outlives them all. So it must hold
   no address in a library that is gone. The first call must come from a constructor. */
void *es_process_wide(es_part part);

typedef struct {
  bool is_our_program; /* and not just one that calls some code of esharp's */
  bool has_gpu_code;   /* some unit was built for the kind that ESHARP_DEVICE names */
  bool have_been_read; /* so the user has heard what is wrong with them */
} es_process_settings;

static inline es_process_settings *es_shared_settings(void) {
  return es_process_wide(ES_SETTINGS_PART);
}

void *es_zeroed(size_t count, size_t size); /* with room for one more, or the program stops */
void es_add_to_profile(const es_site_record *records, int count);

#endif
