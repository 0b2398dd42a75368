#include "grassmann_classify/classify.hpp"
#include "support/backends.hpp"

namespace examples {
template Classify::Result run_on_cuda(Classify const&, bool);
}  // namespace examples
