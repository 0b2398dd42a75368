#include "svd.hpp"

namespace {

using bench::Index;

/// What a user of Eigen writes: one triangle of the smaller Gram matrix, and
/// SelfAdjointEigenSolver.
template <class T>
void time_eigen(benchmark::State& state, ccnn::Cpu& backend, bench::Options const& options,
                ccnn::Shape<3> shape) {
  using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>;
  bench::PoolingArrays<ccnn::Cpu, T> arrays(backend, options, shape);
  Index const side = std::min(shape[1], shape[2]);
  bench::time_steps(state, backend, [&] {
    backend.in_parallel(shape[0], [&](Index begin, Index end, int /*part*/) {
      Eigen::SelfAdjointEigenSolver<Matrix> solver(side);
      Matrix gram(side, side);
      for (Index n = begin; n < end; ++n) {
        Eigen::Map<Matrix const> const transposed(&arrays.maps(n, 0, 0), shape[2], shape[1]);
        Eigen::Map<Matrix> basis(&arrays.subspaces(n, 0, 0), shape[1], options.rank);
        auto lower = gram.setZero().template selfadjointView<Eigen::Lower>();
        if (side == shape[1]) {
          lower.rankUpdate(transposed.transpose());
          basis = solver.compute(gram).eigenvectors().rightCols(options.rank);
        } else {
          lower.rankUpdate(transposed);
          basis.noalias() =
              transposed.transpose() * solver.compute(gram).eigenvectors().rightCols(options.rank);
          basis.colwise().normalize();
        }
      }
    });
  });
  // Eigen wrote the columns one after another.
  auto const written = ccnn::evaluate(backend, arrays.subspaces);
  ccnn::assign(backend, arrays.subspaces,
               written.view().reshaped(shape[0], options.rank, shape[1]).transposed());
  bench::add_errors(state, backend, options, arrays, /*backward=*/false);
}

template <class T>
void add_all(bench::Options const& options) {
  bench::for_each_cpu([&](std::string const& place, auto cpu) {
    bench::add_pooling<grassmann::TopK, T>(place, "tuned", options, {32}, cpu);
    bench::add_solvers<T>(place, options, {32}, cpu);
    for (auto const& map : options.maps) {
      grassmann::detail::require_rank("--rank", options.rank, map[0], map[1]);
      for (Index const batch : options.batches_or({32})) {
        bench::add(bench::text("forward/", place, "/eigen/", map[0], 'x', map[1], "/batch:", batch),
                   cpu, [=, &options](benchmark::State& state, ccnn::Cpu& backend) {
                     time_eigen<T>(state, backend, options, {batch, map[0], map[1]});
                   });
      }
    }
  });
  bench::add_solvers<T>("reference", options, {1}, [] { return ccnn::Reference(); });
}

}  // namespace

int main(int argc, char** argv) {
  return bench::run(argc, argv, bench::Program::svd, [](bench::Options const& options) {
    options.in_precision([&]<class T>() { add_all<T>(options); });
  });
}
