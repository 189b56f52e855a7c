/* A libOpenCL.so.1 for tests. It passes each call to the real one, SHIM_DRIVER, but for these:

     SHIM_ANSWERS=DEVICE_TYPE=4,...   what clGetDeviceInfo says, by the names in opencl.h
     SHIM_FAIL=Finish:-5:2            a function gives this status, from its second call on
     SHIM_LOG=FILE                    gets the name of each call */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "opencl.h"

/* Every argument is an integer or a pointer, and no function has more than this many. */
#define WORDS(W) W(0), W(1), W(2), W(3), W(4), W(5), W(6), W(7), W(8), W(9), W(10), W(11), W(12), W(13)
#define DECLARED(n) long word##n
#define NAMED(n) word##n

/* What follows `name` and then `mark` in a variable, or NULL. */
static const char *setting(const char *variable, const char *name, char mark) {
  const char *text = getenv(variable), *found = text ? strstr(text, name) : NULL;
  return found && found[strlen(name)] == mark ? found + strlen(name) + 1 : NULL;
}

static void change_answer(unsigned question, size_t room, void *answer) {
  const char *text = NULL;
#define LOOK_UP(name, value) if (question == value) text = setting("SHIM_ANSWERS", #name, '=');
  EACH_OPENCL_CONSTANT(LOOK_UP)
  if (text && answer) memcpy(answer, &(long){atol(text)}, room < sizeof(long) ? room : sizeof(long));
}

static long pass_on(const char *name, int *calls, WORDS(DECLARED)) {
  FILE *log = getenv("SHIM_LOG") ? fopen(getenv("SHIM_LOG"), "a") : NULL;
  if (log) fprintf(log, "%s\n", name + 2), fclose(log);
  int status = 0, first = 1;
  const char *failure = setting("SHIM_FAIL", name + 2, ':');
  if (failure && sscanf(failure, "%d:%d", &status, &first) && ++*calls >= first) return status;
  long (*real)(WORDS(DECLARED)) = dlsym(dlopen(getenv("SHIM_DRIVER"), RTLD_NOW), name);
  const long result = real(WORDS(NAMED));
  if (!strcmp(name, "clGetDeviceInfo")) change_answer(word1, word2, (void *)word3);
  return result;
}

#define PASS_ON(result, name, ...)                    \
  long cl##name(WORDS(DECLARED)) {                    \
    static int calls;                                 \
    return pass_on("cl" #name, &calls, WORDS(NAMED)); \
  }
EACH_OPENCL_FUNCTION(PASS_ON)
EACH_SVM_FUNCTION(PASS_ON)
