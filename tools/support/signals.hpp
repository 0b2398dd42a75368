// What must not cost a training its work: a signal to stop, and a terminal or pipe that goes away.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <initializer_list>

namespace tools {

inline std::sig_atomic_t volatile signalled = 0;

[[nodiscard]] inline bool was_signalled() { return signalled != 0; }

/// While this is on, Ctrl-C, SIGTERM and SIGHUP only set a flag. Under nohup, SIGHUP stays ignored.
inline void defer_signals(bool defer) {
  for (int const number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction current = {};
    sigaction(number, nullptr, &current);
    if (number != SIGHUP || current.sa_handler != SIG_IGN)
      std::signal(number, defer ? +[](int /*number*/) { signalled = 1; } : SIG_DFL);
  }
}

/// From now on, writing to a closed standard stream fails, and neither ends the program nor reaches
/// a file that took the stream's number. Nor does a write past the limit on a file's size end it.
inline void survive_closed_streams() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  for (int const stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(stream, F_GETFD) < 0)
      ::open("/dev/null", O_RDONLY);  // Takes the lowest free number.
  }
}

}  // namespace tools
