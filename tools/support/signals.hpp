// What must not cost a training its work: a signal to stop, and a terminal or pipe that goes away.
#pragma once

namespace tools {

/// While this is on, Ctrl-C, SIGTERM and SIGHUP only set a flag. Under nohup, SIGHUP stays ignored.
void defer_signals(bool defer);
[[nodiscard]] bool was_signalled();

/// From now on, writing to a closed standard stream fails, and neither ends the program nor reaches
/// a file that took the stream's number. Nor does a write past the limit on a file's size end it.
void survive_closed_streams();

}  // namespace tools
