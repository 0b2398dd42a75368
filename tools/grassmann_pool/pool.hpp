// Pools a file of feature maps a portion at a time, forward and, if there is a gradient, backward.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "ccnn/eval/stopwatch.hpp"
#include "grassmann/grassmann.hpp"
#include "grassmann/io/feature_maps.hpp"
#include "support/options.hpp"
#include "support/signals.hpp"

namespace tools {

struct PoolFiles {
  std::string input;
  std::string output;
  std::string gradient;
  std::string gradient_output;
};

[[noreturn]] inline void refuse_sample(std::string const& file, Index sample, char const* problem) {
  throw ccnn::NumericError(file + ": sample " + std::to_string(sample) + ' ' + problem);
}

template <ccnn::Real T>
struct Pool {
  struct Result {
    std::vector<grassmann::Status> status;
    double median_ms = 0;
  };

  PoolFiles files;
  grassmann::FeatureMapFile<T>* maps;
  ccnn::NpyFile* gradient;  ///< (n, c, rank), or null.
  Index rank;
  Index repeats;

  template <ccnn::Backend B>
  Result run(B& backend) const {
    Index const count = maps->shape()[0];
    ccnn::NpyWriter<T> output(files.output, {count, maps->shape()[1], rank});
    std::optional<ccnn::NpyWriter<T>> gradient_output;
    if (gradient != nullptr) gradient_output.emplace(files.gradient_output, maps->file_shape());

    Result result;
    std::vector<double> ms_by_repeat(static_cast<std::size_t>(repeats));
    Index const size = maps->portion_size(backend);
    for (Index first = 0; first < count; first += size) {
      auto const pooled = pool(backend, first, std::min(size, count - first), ms_by_repeat);
      if (auto const bad = grassmann::first_non_finite(pooled.maps_gradient.view())) {
        refuse_sample(files.input, first + *bad,
                      "has a gradient too large for its precision; rescale it or use float64");
      }
      output.append(pooled.subspaces.view().flat());
      if (gradient_output) gradient_output->append(pooled.maps_gradient.view().flat());
      result.status.insert(result.status.end(), pooled.status.begin(), pooled.status.end());
    }
    stop_if_signalled();
    output.commit();
    if (gradient_output) gradient_output->commit();

    std::sort(ms_by_repeat.begin(), ms_by_repeat.end());
    result.median_ms =
        (ms_by_repeat.data()[(repeats - 1) / 2] + ms_by_repeat.data()[repeats / 2]) / 2;
    return result;
  }

 private:
  struct Portion {
    ccnn::Tensor<T, 3> subspaces;
    ccnn::Tensor<T, 3> maps_gradient;
    std::vector<grassmann::Status> status;
  };

  void stop_if_signalled() const {
    if (was_signalled())
      throw ccnn::Error("stopped by a signal; " + files.output + " was not written");
  }

  /// Adds the time of each repeat to its entry of `ms_by_repeat`.
  template <ccnn::Backend B>
  Portion pool(B& backend, Index first, Index count, std::vector<double>& ms_by_repeat) const {
    auto const input = maps->read(backend, first, count);
    ccnn::TensorOn<B, T, 3> subspaces(backend, input.shape().with(2, rank));
    ccnn::TensorOn<B, T, 3> subspaces_gradient;
    ccnn::TensorOn<B, T, 3> maps_gradient(backend,
                                          gradient != nullptr ? input.shape() : ccnn::Shape<3>());
    if (gradient != nullptr) {
      auto const values = gradient->read_rows<T>(first, count);
      subspaces_gradient = ccnn::upload(backend, values.view().reshaped(subspaces.shape()));
    }

    std::vector<grassmann::Status> status;
    ccnn::Stopwatch watch;
    for (double& ms : ms_by_repeat) {
      stop_if_signalled();
      ccnn::Workspace workspace(backend);
      auto const forward = grassmann::top_subspace(backend, input, subspaces.view(), workspace);
      if (gradient != nullptr)
        grassmann::top_subspace_backward(backend, forward, subspaces_gradient,
                                         maps_gradient.view());
      status = grassmann::read_portion_status(backend, forward, first);
      ms += watch.lap();
    }
    return {ccnn::download(backend, subspaces), ccnn::download(backend, maps_gradient), status};
  }
};

}  // namespace tools
