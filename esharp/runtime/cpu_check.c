/* Stops the program, before it runs any other code, on a CPU that lacks its instructions.

   This file gets the same flags as the kernels, so its macros tell what the compiler may have used.
   Only sets that a compiler uses unasked are listed: nobody is turned away for lack of RDSEED.
   It stands alone, because `--target serial` links nothing else of the runtime. */
#include <stdbool.h>
#include <stddef.h>
#include <unistd.h>

#define SPELLED(text) #text
#define EXPANDED(macro) SPELLED(macro)
/* A macro of the compiler's is "1" where it is defined, and its own longer name where it is not. */
#define USED(macro) (sizeof EXPANDED(macro) == sizeof "1")

#if defined __x86_64__

enum { EAX, EBX, ECX, EDX };
/* The registers that the operating system must save, as bits of XCR0. */
enum { YMM = 0x6, ZMM = 0xe6, APX = 1 << 19 };

static const struct instruction_set {
  bool is_used;
  const char *name;
  unsigned leaf, subleaf, reg, bit, state;
} SETS[] = {
    {USED(__SSE3__), "SSE3", 1, 0, ECX, 0, 0},
    {USED(__SSSE3__), "SSSE3", 1, 0, ECX, 9, 0},
    {USED(__SSE4_1__), "SSE4.1", 1, 0, ECX, 19, 0},
    {USED(__SSE4_2__), "SSE4.2", 1, 0, ECX, 20, 0},
    {USED(__MOVBE__), "MOVBE", 1, 0, ECX, 22, 0},
    {USED(__POPCNT__), "POPCNT", 1, 0, ECX, 23, 0},
    {USED(__AVX__), "AVX", 1, 0, ECX, 28, YMM},
    {USED(__F16C__), "F16C", 1, 0, ECX, 29, YMM},
    {USED(__FMA__), "FMA", 1, 0, ECX, 12, YMM},
    {USED(__BMI__), "BMI", 7, 0, EBX, 3, 0},
    {USED(__BMI2__), "BMI2", 7, 0, EBX, 8, 0},
    {USED(__AVX2__), "AVX2", 7, 0, EBX, 5, YMM},
    {USED(__AVX512F__), "AVX512F", 7, 0, EBX, 16, ZMM},
    {USED(__AVX512DQ__), "AVX512DQ", 7, 0, EBX, 17, ZMM},
    {USED(__AVX512IFMA__), "AVX512IFMA", 7, 0, EBX, 21, ZMM},
    {USED(__AVX512ER__), "AVX512ER", 7, 0, EBX, 27, ZMM},
    {USED(__AVX512CD__), "AVX512CD", 7, 0, EBX, 28, ZMM},
    {USED(__AVX512BW__), "AVX512BW", 7, 0, EBX, 30, ZMM},
    {USED(__AVX512VL__), "AVX512VL", 7, 0, EBX, 31, ZMM},
    {USED(__AVX512VBMI__), "AVX512VBMI", 7, 0, ECX, 1, ZMM},
    {USED(__AVX512VBMI2__), "AVX512VBMI2", 7, 0, ECX, 6, ZMM},
    {USED(__GFNI__), "GFNI", 7, 0, ECX, 8, 0},
    {USED(__AVX512VNNI__), "AVX512VNNI", 7, 0, ECX, 11, ZMM},
    {USED(__AVX512BITALG__), "AVX512BITALG", 7, 0, ECX, 12, ZMM},
    {USED(__AVX512VPOPCNTDQ__), "AVX512VPOPCNTDQ", 7, 0, ECX, 14, ZMM},
    {USED(__AVX512FP16__), "AVX512FP16", 7, 0, EDX, 23, ZMM},
    {USED(__AVXVNNI__), "AVX-VNNI", 7, 1, EAX, 4, YMM},
    {USED(__AVX512BF16__), "AVX512BF16", 7, 1, EAX, 5, ZMM},
    {USED(__AVXVNNIINT8__), "AVX-VNNI-INT8", 7, 1, EDX, 4, YMM},
    {USED(__AVXVNNIINT16__), "AVX-VNNI-INT16", 7, 1, EDX, 10, YMM},
    {USED(__APX_F__), "APX", 7, 1, EDX, 21, APX},
    {USED(__LZCNT__), "LZCNT", 0x80000001, 0, ECX, 5, 0},
    {USED(__SSE4A__), "SSE4A", 0x80000001, 0, ECX, 6, 0},
    {USED(__XOP__), "XOP", 0x80000001, 0, ECX, 11, YMM},
    {USED(__FMA4__), "FMA4", 0x80000001, 0, ECX, 16, YMM},
    {USED(__TBM__), "TBM", 0x80000001, 0, ECX, 21, 0},
};

#pragma GCC target("arch=x86-64")
#include <cpuid.h>

/* __builtin_cpu_supports would do, but gcc 12's knows only Intel's and AMD's CPUs.
   The last answer is kept, because a virtual machine traps each question. */
static unsigned cpuid(unsigned leaf, unsigned subleaf, unsigned reg) {
  static unsigned last_leaf, last_subleaf, answer[4];
  if (leaf != last_leaf || subleaf != last_subleaf) {
    last_leaf = leaf, last_subleaf = subleaf;
    if (!__get_cpuid_count(leaf, subleaf, answer + EAX, answer + EBX, answer + ECX, answer + EDX))
      answer[EAX] = answer[EBX] = answer[ECX] = answer[EDX] = 0;
  }
  return answer[reg];
}

static unsigned saved_state(void) {
  enum { OSXSAVE = 1 << 27 };
  static unsigned state;
  if (!state && cpuid(1, 0, ECX) & OSXSAVE) __asm__ volatile("xgetbv" : "=a"(state) : "c"(0) : "edx");
  return state;
}

static bool cpu_has(const struct instruction_set *set) {
  return cpuid(set->leaf, set->subleaf, set->reg) >> set->bit & 1 &&
         (saved_state() & set->state) == set->state;
}

#define ANY_CPU "x86-64"

#elif defined __aarch64__
#include <sys/auxv.h>

static const struct instruction_set {
  bool is_used;
  const char *name;
  unsigned word, bit;
} SETS[] = {
    {USED(__ARM_FEATURE_ATOMICS), "LSE", AT_HWCAP, 8},
    {USED(__ARM_FEATURE_FP16_VECTOR_ARITHMETIC), "FP16", AT_HWCAP, 10},
    {USED(__ARM_FEATURE_QRDMX), "RDMA", AT_HWCAP, 12},
    {USED(__ARM_FEATURE_COMPLEX), "FCMA", AT_HWCAP, 14},
    {USED(__ARM_FEATURE_RCPC), "RCPC", AT_HWCAP, 15},
    {USED(__ARM_FEATURE_SHA3), "SHA3", AT_HWCAP, 17},
    {USED(__ARM_FEATURE_DOTPROD), "DOTPROD", AT_HWCAP, 20},
    {USED(__ARM_FEATURE_SVE), "SVE", AT_HWCAP, 22},
    {USED(__ARM_FEATURE_SVE2), "SVE2", AT_HWCAP2, 1},
    {USED(__ARM_FEATURE_MATMUL_INT8), "I8MM", AT_HWCAP2, 13},
};

#undef __ARM_ARCH /* gcc 12 warns when the pragma changes it */
#pragma GCC target("arch=armv8-a")

static bool cpu_has(const struct instruction_set *set) { return getauxval(set->word) >> set->bit & 1; }

#define ANY_CPU "armv8-a"
#endif

#ifdef ANY_CPU

static void say(const char *text) {
  if (write(STDERR_FILENO, text, __builtin_strlen(text)) < 0) _exit(1);
}

static void check_cpu(void) {
  int missing = 0;
  for (size_t i = 0; i < sizeof SETS / sizeof *SETS; i++) {
    if (!SETS[i].is_used || cpu_has(&SETS[i])) continue;
    say(missing++ ? ", " : "esharp: this program was built for instructions that this CPU lacks: ");
    say(SETS[i].name);
  }
  if (!missing) return;
  say("\nCompile it on this machine with --march native, or for any CPU with --march " ANY_CPU ".\n");
  _exit(1);
}

/* This runs before every other constructor of the executable or the library. */
__attribute__((section(".init_array.00000"), used)) static void (*run_first)(void) = check_cpu;

#endif
