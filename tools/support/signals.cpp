#include "support/signals.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <initializer_list>

namespace tools {
namespace {

std::sig_atomic_t volatile signalled = 0;

}  // namespace

void defer_signals(bool defer) {
  for (int const number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction current = {};
    sigaction(number, nullptr, &current);
    if (number != SIGHUP || current.sa_handler != SIG_IGN)
      std::signal(number, defer ? +[](int /*number*/) { signalled = 1; } : SIG_DFL);
  }
}

bool was_signalled() { return signalled != 0; }

void survive_closed_streams() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  for (int const stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(stream, F_GETFD) < 0)
      ::open("/dev/null", O_RDONLY);  // Takes the lowest free number.
  }
}

}  // namespace tools
