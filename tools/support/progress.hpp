// A progress bar on standard error.
#pragma once

#include "ccnn/train/callbacks.hpp"

namespace tools {

/// A terminal gets one line that is redrawn, and a log gets ten lines.
void show_progress(ccnn::Progress const& progress);

/// Ends the bar's line, if it is open, so that other text can follow.
void end_progress();

/// Shows the progress, and with `saves` turns a signal into a checkpoint.
ccnn::Callbacks callbacks_of_a_program(bool saves);

}  // namespace tools
