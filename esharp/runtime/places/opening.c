/* Finds the drivers as the program loads, and opens the places when one is first wanted. All of
   them are of one kind: the one that ESHARP_DEVICE names, or else the first that works.

   A driver may not be called before the main program or after it, nor in a forked child. So
   constructors, destructors and exit handlers here only take notes. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "device.h"

/* Weak, because the Fortran module defines them too. */
__attribute__((weak)) bool esharp_has_device;
__attribute__((weak)) volatile bool esharp_on_device;
bool es_has_driver, es_is_ending;
es_place *es_places;
int es_place_count;

static struct {
  bool has_looked, has_driver;
  es_images *images; /* of all units */
} kinds[ES_KINDS];
static int in_use;       /* or being tried */
static int device_count; /* of that kind, once its driver has started */
static bool has_tried;

static char problem[1000]; /* why there is no usable device */
static char fault[sizeof problem]; /* the first such that is worse than there being none */

int es_kind_in_use(void) { return in_use; }
es_images *es_all_images(void) { return in_use < ES_KINDS ? kinds[in_use].images : NULL; }

/* ---- Saying why not ---- */

bool es_give_up(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(problem, sizeof problem, format, arguments);
  va_end(arguments);
  return false;
}

void es_warn_of_cpu(const char *cause) {
  if (!atomic_exchange(&es_shared_device()->has_warned, true))
    fprintf(stderr, "esharp: warning: statements run on the CPU, since %s\n", cause);
}

/* A machine that merely has no GPU is worth a word only if one was demanded. */
static void report_problem(const char *worth_a_warning) {
  const bool is_forced = es_device_setting == ES_NAMED_DEVICE;
  es_device_setting = ES_ANY_DEVICE;
  if (!is_forced) {
    if (*worth_a_warning) es_warn_of_cpu(worth_a_warning);
  } else if (es_shared_settings()->is_our_program) {
    fprintf(stderr, "esharp: ESHARP_DEVICE is %s, but %s\n", es_named_kind, problem);
    es_leave_driver();
    /* As the program loads, exit would shut down a static libgfortran that has not started. */
    (has_tried ? exit : _Exit)(1);
  } else if (!atomic_exchange(&es_shared_device()->has_warned, true)) {
    fprintf(stderr, "esharp: warning: ESHARP_DEVICE is %s, but %s; the setting is ignored\n",
            es_named_kind, problem);
  }
}

static void pass_over_kind(bool is_at_fault) {
  if (is_at_fault && !*fault) strcpy(fault, problem);
  es_leave_driver();
  in_use++, device_count = 0;
}

/* ---- Kernels ---- */

static void unload_kernels(es_images *images, es_place *place) {
  void **module = images->modules ? &images->modules[place - es_places] : &(void *){NULL};
  if (*module) ES_ASK(place, unload_kernels, *module);
  *module = NULL;
}

static bool load_kernels(es_images *images, es_place *place) {
  if (!images->count) return true;
  if (!images->modules) images->modules = es_zeroed(ES_MOST_PLACES, sizeof *images->modules);
  void **module = &images->modules[place - es_places];
  return *module || (*module = ES_ASK(place, load_kernels, images));
}

es_outcome es_find_functions(es_kernel *kernel, bool is_wide) {
  if (!kernel->functions) kernel->functions = es_zeroed(2 * es_place_count, sizeof *kernel->functions);
  ES_EACH_PLACE(place) {
    void **function = es_function_of(kernel, place, is_wide), *found;
    if (*function) continue;
    es_images *images = es_records[kernel->site]->unit->images;
    while (images && images->kind != place->device.kind) images = images->next_of_unit;
    if (!images || !images->count || images->is_unusable || kernel->is_missing) return ES_NO_KERNEL;
    if ((images->is_unusable = !load_kernels(images, place))) {
      report_problem(problem);
      return ES_NO_KERNEL;
    }
    *problem = 0;
    const es_outcome outcome = ES_ASK(place, find_kernel, images->modules[place - es_places],
                                      is_wide ? kernel->wide_name : kernel->name, &found);
    if ((kernel->is_missing = outcome == ES_NO_KERNEL) && *problem) es_warn_of_cpu(problem);
    if (outcome != ES_DONE) return outcome;
    *function = found;
  }
  return ES_DONE;
}

/* ---- Opening ---- */

/* Our own vector code is faster than a driver's on the same cores. */
static bool is_worth_using(int number) {
  const es_kind *kind = es_all_images()->kind;
  return es_device_setting == ES_NAMED_DEVICE || !kind->is_cpu || !kind->is_cpu(number);
}

static bool has_wanted_devices(bool *is_at_fault) {
  bool is_any_worth_it = false;
  for (int number = 0; number < device_count; number++) is_any_worth_it |= is_worth_using(number);
  *is_at_fault = is_any_worth_it;
  for (const int *each = es_device_list.numbers; each < es_device_list.numbers + es_device_list.count; each++) {
    if (*each >= device_count && device_count == 1)
      return es_give_up("ESHARP_DEVICES names device %d, and the only one is 0", *each);
    if (*each >= device_count)
      return es_give_up("ESHARP_DEVICES names device %d, and there are only 0 to %d", *each, device_count - 1);
    if (!is_worth_using(*each)) return *is_at_fault = false;
  }
  return is_any_worth_it;
}

bool es_finds_gpu(void) {
  while (es_has_driver && !device_count) {
    bool is_at_fault = false;
    if (in_use == ES_KINDS) {
      es_has_driver = false, esharp_has_device = es_ranks != NULL;
      report_problem(fault);
      break;
    }
    if (es_all_images()) {
      has_tried = true;
      es_enter_driver();
      device_count = es_all_images()->kind->count(&is_at_fault);
    }
    if (!device_count || !has_wanted_devices(&is_at_fault)) pass_over_kind(is_at_fault);
  }
  return es_has_driver;
}

static void close_last_place(void) {
  es_place *place = &es_places[--es_place_count];
  for (es_images *each = es_all_images(); each; each = each->next) unload_kernels(each, place);
  ES_ASK(place, close);
}

static bool open_place(int number) {
  es_place *place = &es_places[es_place_count];
  place->device = (es_device){es_all_images()->kind, number};
  if (!ES_ASK(place, open, es_all_images())) return false;
  es_place_count++;
  place->device.capacity = es_least(place->device.capacity, es_device_memory);
  place->device.largest_buffer = es_least(place->device.largest_buffer, place->device.capacity);
  for (es_images *each = es_all_images(); each; each = each->next)
    if (!load_kernels(each, place)) return close_last_place(), false;
  return true;
}

/* A device that the user has listed must open. Else MPI ranks take those that do, in turn. */
static bool open_places(void) {
  const struct es_device_list *list = &es_device_list;
  const int wanted = list->is_all ? es_least(device_count, ES_MOST_PLACES) : es_most(list->count, 1);
  es_places = es_zeroed(wanted, sizeof *es_places);
  for (int at = 0; at < list->count; at++) {
    if (open_place(list->numbers[at])) continue;
    while (es_place_count) close_last_place();
    return false;
  }
  for (int tried = 0; tried < device_count && es_place_count < wanted; tried++) {
    const int number = ((list->is_all ? 0 : es_local_rank().number) + tried) % device_count;
    if (is_worth_using(number) && !open_place(number) && list->is_all && device_count > 1)
      fprintf(stderr, "esharp: warning: device %d is left out, since %s\n", number, problem);
  }
  return es_place_count;
}

/* A child cannot reach a device, so its parent fetches all that is newer there. */
static void before_fork(void) {
  es_lock();
  if (esharp_on_device) es_acquire(ES_EVERYTHING, ES_TO_READ);
  es_leave_driver();
}

static void in_child(void) {
  es_has_driver = esharp_has_device = esharp_on_device = false;
  es_on_places.count = es_not_on_host.count = es_place_count = 0;
  es_shared_device()->is_forked = true;
  es_forget_lock();
}

static void note_exit(void) { es_is_ending = true; }

bool es_open_device(void) {
  if (es_place_count) return true;
  while (es_finds_gpu() && !open_places()) pass_over_kind(true);
  if (!es_has_driver) return false;
  esharp_on_device = true;
  es_free_leftovers();
  /* Both come after the driver's own handlers, and so run before them. */
  pthread_atfork(before_fork, es_unlock, NULL);
  atexit(note_exit);
  return true;
}

/* ---- As the program loads ---- */

static void join_kind(es_images *images, int number) {
  static bool has_any_kernels;
  if (!kinds[number].has_looked && (kinds[number].has_driver = images->kind->load_driver()))
    pthread_atfork(NULL, NULL, in_child);
  kinds[number].has_looked = true;
  if (es_named_kind && !has_tried) in_use = number;
  if (!kinds[number].has_driver) return report_problem("");
  images->next = kinds[number].images;
  kinds[number].images = images;
  if (!has_any_kernels)
    es_has_driver = has_any_kernels = es_device_setting == ES_NAMED_DEVICE || images->count > 0;
  esharp_has_device |= es_has_driver;
}

void es_join_device(es_unit *unit, es_images *images) {
  es_start();
  images->next_of_unit = unit->images;
  unit->images = images;
  if (es_named_kind && strcmp(es_named_kind, images->kind->name) != 0) return;
  es_shared_settings()->has_gpu_code = true;
  if (es_device_setting == ES_CPU_DEVICE || es_shared_device()->is_forked) return;
  es_lock();
  for (int number = 0; number < ES_KINDS; number++)
    if (strcmp(es_kind_names[number], images->kind->name) == 0) join_kind(images, number);
  es_unlock();
}

void es_expect_ranks(void) {
  if (!es_mpi_is_ours) es_refuse_launch("esharp did not link the program. Link it with esharp-gfortran or esharp compile");
}
