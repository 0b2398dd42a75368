// The options that the programs have beside those of the library.
#pragma once

#include <optional>
#include <string>

#include "ccnn/core/config.hpp"
#include "support/outputs.hpp"

namespace tools {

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

/// What --data names.
struct DataSource {
  std::optional<std::string> path;
  Files other_files{};  ///< What else the options name, apart from --out.
};

}  // namespace tools
