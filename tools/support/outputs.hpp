// The one check that a program writes over none of the files that it reads.
#pragma once

#include <filesystem>
#include <vector>

namespace tools {

using Paths = std::vector<std::filesystem::path>;

/// What a program reads and writes. An empty path counts for nothing.
struct Files {
  Paths inputs{};   ///< Files or folders.
  Paths outputs{};  ///< Files that it writes, replaces or deletes.
  Paths folders{};  ///< That it writes in. They may be one folder, but not an input.

  void read_too(Paths const& more) { inputs.insert(inputs.end(), more.begin(), more.end()); }
};

/// Throws a usage error if an output is an input or another output, by whatever path or link.
/// Standard output counts as one.
void require_distinct(Files const& files);

}  // namespace tools
