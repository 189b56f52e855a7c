/* A library of the user's, with OpenMP. */
void in_region(void (*work)(void)) {
#pragma omp parallel num_threads(3)
  work();
}
