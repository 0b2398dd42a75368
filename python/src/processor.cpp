// The module that says which kernels this processor can run. It is built for every processor.
#include <nanobind/nanobind.h>

// NOLINTNEXTLINE(performance-unnecessary-value-param): the macro declares it.
NB_MODULE(processor, module) {
  nanobind::list sets;  // From the slowest to the fastest.
  sets.append("baseline");
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    sets.append("avx2");
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq"))
      sets.append("avx512");
  }
#endif
  module.attr("instruction_sets") = sets;
}
