// Refuses a job that cannot fit in memory before it starts, and before the system would kill it.
#pragma once

#include <sys/resource.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/sysinfo.h>
#endif

#include <algorithm>
#include <fstream>
#include <iomanip>

#include "ccnn/core/error.hpp"

namespace ccnn::detail {

/// In bytes: the machine's memory and swap, or the process's or its container's limit if lower.
inline double memory_limit() {
  double limit =
      static_cast<double>(::sysconf(_SC_PHYS_PAGES)) * static_cast<double>(::sysconf(_SC_PAGESIZE));
  double contained = 0;
  if (std::ifstream("/sys/fs/cgroup/memory.max") >> contained) limit = std::min(limit, contained);
#ifdef __linux__
  if (struct sysinfo machine{}; ::sysinfo(&machine) == 0)
    limit += static_cast<double>(machine.totalswap) * machine.mem_unit;
#endif
  for (auto const resource : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit given{}; ::getrlimit(resource, &given) == 0)
      limit = std::min(limit, static_cast<double>(given.rlim_cur));
  }
  return limit;
}

/// What the process holds now, or 0 where the system does not say.
inline double resident_bytes() {
  double mapped = 0;
  double resident = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident;
  return resident * static_cast<double>(::sysconf(_SC_PAGESIZE));
}

inline std::string in_gibibytes(double bytes) {
  return text(std::fixed, std::setprecision(1), bytes / 0x1p30, " GiB");
}

/// `what` is the subject of a sentence, and `remedy` names the options to lower.
inline void require_memory(double bytes, std::string const& what, char const* remedy) {
  constexpr double surely_there = 0x1p27;
  if (bytes <= surely_there || bytes <= memory_limit()) return;
  fail<BackendError>(what, " would take ", in_gibibytes(bytes),
                     " of memory, and there is room for ", in_gibibytes(memory_limit()), "; ",
                     remedy);
}

inline void require_memory_for_images(Index count, Index bytes_each) {
  require_memory(static_cast<double>(count) * static_cast<double>(bytes_each),
                 text("the ", count, " images"), "lower `size`");
}

}  // namespace ccnn::detail
