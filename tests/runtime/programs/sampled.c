/* Programs that a sampler could disturb. The argument names one, and ESHARP_PROFILE is set. */
#define _GNU_SOURCE
#include <link.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CHECK(condition) \
  if (!(condition)) fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)

static void work(double seconds) {
  for (clock_t end = clock() + seconds * CLOCKS_PER_SEC; clock() < end;)
    for (volatile int n = 0; n < 1000; n++) {}
}

static void sleeps(void) {
  for (int n = 0; n < 100; n++) {
    work(0.0005);
    CHECK(nanosleep(&(struct timespec){0, 100000}, NULL) == 0 && poll(NULL, 0, 1) == 0);
  }
}

static volatile sig_atomic_t heard[NSIG];
static void hear(int signal) { heard[signal]++; }

static void own_signals(void) {
  signal(SIGPROF, hear), signal(SIGSEGV, hear);
  setitimer(ITIMER_PROF, &(struct itimerval){.it_value = {0, 20000}}, NULL);
  work(0.06);
  CHECK(heard[SIGPROF] == 1 && signal(SIGSEGV, SIG_DFL) == hear);
  signal(SIGURG, hear);
  work(0.04);
  CHECK(heard[SIGURG] <= 1);
}

/* Its tables say nothing of the push, so the unwinder takes that word for a return address. */
void misdescribed(long trips);
#ifdef __x86_64__
__asm__(".pushsection .text\nmisdescribed: .cfi_startproc\npush $0x1234\n"
        "1: dec %rdi\njnz 1b\npop %rax\nret\n.cfi_endproc\n.popsection");
#else
void misdescribed(long trips) { work(1e-9 * trips); }
#endif

static void wrong_frame(void) { misdescribed(100000000); }

static int stop_at_once(struct dl_phdr_info *library, size_t size, void *unused) { return 1; }

/* The unwinder may need the lock that this takes. */
static void locks_loader(void) {
  alarm(60);
  for (clock_t end = clock() + CLOCKS_PER_SEC / 4; clock() < end;)
    for (int n = 0; n < 10000; n++) dl_iterate_phdr(stop_at_once, NULL);
}

/* The child is sampled too, and a program that it starts hears nothing of that. */
static void forks(void) {
  int status;
  if (fork() == 0) work(0.02), execlp("sleep", "sleep", "0.01", NULL), _exit(1);
  CHECK(wait(&status) > 0 && status == 0);
  if (fork() == 0) work(0.05), exit(0);
  CHECK(wait(&status) > 0 && status == 0);
  puts("ok");
  fflush(stdout);
  _exit(0); /* so the profile is the child's */
}

int main(int count, char **words) {
  CHECK(count == 2);
  if (strcmp(words[1], "sleeps") == 0) sleeps();
  if (strcmp(words[1], "own_signals") == 0) own_signals();
  if (strcmp(words[1], "wrong_frame") == 0) wrong_frame();
  if (strcmp(words[1], "heap") == 0) printf("%ld ", (long)malloc(5000) % 4096);
  if (strcmp(words[1], "locks_loader") == 0) locks_loader();
  if (strcmp(words[1], "forks") == 0) forks();
  puts("ok");
}
