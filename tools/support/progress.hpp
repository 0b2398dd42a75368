// A progress bar on standard error.
#pragma once

#include <unistd.h>

#include "ccnn/train/callbacks.hpp"
#include "support/options.hpp"

namespace tools {

inline bool bar_is_open = false;

/// Ends the bar's line, if it is open, so that other text can follow.
inline void end_progress() {
  if (std::exchange(bar_is_open, false)) std::fputc('\n', stderr);
}

/// A terminal gets one line that is redrawn, and a log gets ten lines.
inline void show_progress(ccnn::Progress const& progress) {
  constexpr Index width = 30;
  static bool const redraws = isatty(STDERR_FILENO) != 0;
  static Index images_before = 0;  // Steps come one at a time, and images many.
  auto const [unit, done, total, seconds, loss] = progress;
  Index const before = loss ? done - 1 : std::exchange(images_before, done % total);
  Index const updates = redraws ? 200 : 10;
  if (done * updates / total == before * updates / total) return;

  std::string const bar(static_cast<std::size_t>(width * done / total), '=');
  std::fprintf(stderr, "%s[%-30s] %s %lld of %lld, ", redraws ? "\r" : "", bar.c_str(),
               std::string(unit).c_str(), static_cast<long long>(done),
               static_cast<long long>(total));
  if (loss) std::fprintf(stderr, "loss %.4f, ", *loss);
  std::fprintf(stderr, "%.0f s ", seconds);
  bar_is_open = true;
  if (!redraws || done == total) end_progress();
}

}  // namespace tools
