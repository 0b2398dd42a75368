#include "ccnn_identify/identify.hpp"
#include "support/backends.hpp"

namespace examples {
template Identify::Result run_on_cuda(Identify const&, bool);
}  // namespace examples
