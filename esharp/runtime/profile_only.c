/* Lets ESHARP_PROFILE work in an executable that has no kernel, and so starts nothing else of ours. */
#include "runtime.h"

__attribute__((constructor)) static void start_profile(void) { es_start_profile(); }
