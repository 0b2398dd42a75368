#include "grassmann_pool/pool.hpp"
#include "support/backends.hpp"

namespace examples {
template Pool<float>::Result run_on_cuda(Pool<float> const&, bool);
template Pool<double>::Result run_on_cuda(Pool<double> const&, bool);
}  // namespace examples
