// The options that the programs have beside those of the library.
#pragma once

#include "grassmann/common.hpp"

namespace tools {

// The programs are part of the application, and share its plumbing.
using namespace ccnn::detail;
using namespace grassmann::detail;
using ccnn::Index;

enum class BackendName : std::uint8_t { cpu, cuda, reference };

struct CommonOptions {
  BackendName backend = BackendName::cpu;
  int threads = 0;
  bool fused = false;
  bool tf32 = false;
  bool json = false;

  /// The threads that decode images ahead. A CPU's cores are busy with the model.
  [[nodiscard]] int readers() const { return backend == BackendName::cuda ? 8 : 1; }
};

}  // namespace tools
