// The peers in plain Eigen. They share one file because Eigen's SVD is slow to compile.
#include "eigen_factors_peers.hpp"
#include "eigen_geometry_peers.hpp"
#include "eigen_pooling_peers.hpp"

namespace sweep {
namespace {

template <class T>
void time_peer(Work& work) {
  OnMatrices<T> on(work);
  plain::offer_pooling(on, work.form, work.rank);
  plain::offer_factors(on, work.form, work.rank);
  plain::Geometry<T>(work.form).offer(on);
}

}  // namespace
}  // namespace sweep

char const* sweep_time(sweep::Work* work) {
  return sweep::serve(*work, sweep::time_peer<float>, sweep::time_peer<double>);
}
