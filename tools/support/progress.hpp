// A progress bar on standard error.
#pragma once

#include "ccnn/train/callbacks.hpp"

namespace tools {

/// A terminal gets one line that is redrawn, and a log gets ten lines.
void show_progress(ccnn::Progress const& progress);

/// Ends the bar's line, if it is open, so that other text can follow.
void end_progress();

}  // namespace tools
