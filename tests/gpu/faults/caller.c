/* Has chosen GPU 1, as cudaSetDevice(1) would. It opens, calls and closes a library built for cuda. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

int cuInit(unsigned), cuDevicePrimaryCtxRetain(void **, int), cuCtxSetCurrent(void *);
int cuCtxGetDevice(int *), cuMemGetInfo_v2(size_t *, size_t *);

static void *library;

static void work(const char *title) {
  double kept;
  int device = -1;
  ((void (*)(int, double *))dlsym(library, "work"))(20000, &kept);
  cuCtxGetDevice(&device);
  printf("%s: %g on GPU %d\n", title, kept, device);
  fflush(stdout);
}

static void at_exit(void) {
  double kept;
  ((void (*)(int, double *))dlsym(library, "work"))(20000, &kept);
  printf("at exit: %g\n", kept);
}

static size_t bytes_in_use(void *ours) {
  size_t left, all;
  void *theirs;
  cuDevicePrimaryCtxRetain(&theirs, 0), cuCtxSetCurrent(theirs);
  cuMemGetInfo_v2(&left, &all), cuCtxSetCurrent(ours);
  return all - left;
}

int main(int count, char **words) {
  void *context;
  cuInit(0), cuDevicePrimaryCtxRetain(&context, 1), cuCtxSetCurrent(context);
  library = dlopen(words[1], RTLD_NOW);
  if (count > 2) {
    ((void (*)(int))dlsym(library, "fault"))(20000);
    return 0;
  }
  atexit(at_exit);
  work("first");
  if (fork() == 0) work("child"), _exit(0);
  wait(NULL);
  work("parent");
  size_t before = bytes_in_use(context);
  dlclose(library);
  library = dlopen(words[1], RTLD_NOW);
  work("opened again");
  printf("leaked: %zu\n", bytes_in_use(context) - before);
}
