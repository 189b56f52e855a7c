/* Sends and receives bytes. No other file calls MPI.

   A blocking call of MPI spins, and in MPICH never gives up its core. So all calls here are non-blocking,
   and a rank that waits first yields and then sleeps. That lets rank 0 hear of a failure, too. */
#include <math.h>
#include <mpi.h>
#include <sched.h>
#include <time.h>

#include "ranks.h"

enum { MOST_BYTES_A_MESSAGE = 1 << 30, SPINS_BEFORE_YIELDING = 16, SPINS_BETWEEN_LOOKS = 64 };
/* Nothing answers most orders, so one in this many waits to be received. Queues then stay short. */
enum { ORDERS_BETWEEN_RECEIPTS = 255 };
static const double AWAKE_SECONDS = 2e-3, LONGEST_SLEEP = 1e-3, SLEEP_SHARE = 1 / 64.0;

int es_this_rank, es_rank_count = 1;
es_rank_figures es_figures;

static MPI_Request *posts;
static int64_t post_count, post_room;
static MPI_Request failure_post = MPI_REQUEST_NULL;
static es_failure failure;

/* The thread that fails may be any of a rank's, and the user's OpenMP threads may fetch data. */
void es_join_job(void) {
  int provided;
  MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &es_this_rank);
  MPI_Comm_size(MPI_COMM_WORLD, &es_rank_count);
  if (es_this_rank == 0 && es_rank_count > 1)
    MPI_Irecv(&failure, sizeof failure, MPI_BYTE, MPI_ANY_SOURCE, ES_FAILURE_TAG, MPI_COMM_WORLD, &failure_post);
}

void es_leave_job(void) {
  if (failure_post != MPI_REQUEST_NULL) {
    MPI_Cancel(&failure_post);
    MPI_Wait(&failure_post, MPI_STATUS_IGNORE);
  }
  MPI_Finalize();
}

void es_post(bool is_sending, int rank, es_tag tag, void *bytes, int64_t count) {
  static int64_t orders;
  const bool wants_receipt = is_sending && tag == ES_ORDER_TAG && ++orders % ORDERS_BETWEEN_RECEIPTS == 0;
  for (int64_t at = 0; at < count; at += MOST_BYTES_A_MESSAGE) {
    const int size = es_least(count - at, MOST_BYTES_A_MESSAGE);
    char *const part = (char *)bytes + at;
    ES_MAKE_ROOM(posts, post_count, post_room);
    MPI_Request *const post = &posts[post_count++];
    if (!is_sending) MPI_Irecv(part, size, MPI_BYTE, rank, tag, MPI_COMM_WORLD, post);
    else if (wants_receipt) MPI_Issend(part, size, MPI_BYTE, rank, tag, MPI_COMM_WORLD, post);
    else MPI_Isend(part, size, MPI_BYTE, rank, tag, MPI_COMM_WORLD, post);
    ++*(is_sending ? &es_figures.messages_sent : &es_figures.messages_received);
    *(is_sending ? &es_figures.bytes_sent : &es_figures.bytes_received) += size;
  }
}

static void look_for_failure(void) {
  int has_come = 0;
  if (failure_post != MPI_REQUEST_NULL) MPI_Test(&failure_post, &has_come, MPI_STATUS_IGNORE);
  if (has_come) es_report_failure(&failure);
}

/* A message that is under way needs us to poll, so only a wait for one to begin may sleep. */
static void pause_after(int64_t spins, double since, bool may_sleep) {
  if (spins < SPINS_BEFORE_YIELDING) return;
  const double waited = es_seconds() - since;
  const bool sleeps = may_sleep && waited > AWAKE_SECONDS;
  if (sleeps || spins % SPINS_BETWEEN_LOOKS == 0) look_for_failure();
  if (!sleeps) return (void)sched_yield();
  const double seconds = waited * SLEEP_SHARE < LONGEST_SLEEP ? waited * SLEEP_SHARE : LONGEST_SLEEP;
  const double off_cpu = es_seconds_off_cpu();
  nanosleep(&(struct timespec){0, 1e9 * seconds}, NULL);
  es_charge_wait(off_cpu);
}

static double begin_wait(void) {
  es_note_awaiting_ranks(true);
  return es_seconds();
}

static void note_wait(double since) {
  const double seconds = es_seconds() - since;
  es_note_awaiting_ranks(false);
  es_figures.seconds_waiting += seconds;
  if (es_site_under_way >= 0) es_records[es_site_under_way]->waited_for_ranks += seconds;
}

void es_finish_posts(void) {
  if (!post_count) return;
  const double since = begin_wait();
  for (int64_t spins = 0;; pause_after(++spins, since, false)) {
    int is_done;
    MPI_Testall(post_count, posts, &is_done, MPI_STATUSES_IGNORE);
    if (is_done) break;
  }
  post_count = 0;
  note_wait(since);
}

int64_t es_await(int rank, es_tag tag, double deadline) {
  const double since = begin_wait();
  MPI_Status status;
  for (int64_t spins = 0;; pause_after(++spins, since, true)) {
    int has_come;
    MPI_Iprobe(rank, tag, MPI_COMM_WORLD, &has_come, &status);
    if (has_come) break;
    if (deadline < INFINITY && es_seconds() > deadline) return note_wait(since), -1;
  }
  note_wait(since);
  int size;
  MPI_Get_count(&status, MPI_BYTE, &size);
  return size;
}

void es_abort_job(int status) { MPI_Abort(MPI_COMM_WORLD, status); }

void es_send_failure(const es_failure *own) {
  MPI_Send(own, sizeof *own, MPI_BYTE, 0, ES_FAILURE_TAG, MPI_COMM_WORLD);
}
