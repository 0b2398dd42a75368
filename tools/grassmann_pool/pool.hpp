// Pools a file of feature maps a portion at a time, forward and, if there is a gradient, backward.
#pragma once

#include "ccnn/core/detail/stopwatch.hpp"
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
    Index const portion = std::min(maps->portion_size(backend), count);
    ccnn::Tensor<T, 1> staging(ccnn::Shape{maps->shape().with(0, portion).size()});
    auto const to_host = [&](ccnn::In<B, T, 3> array) {
      ccnn::Workspace scratch(backend);
      if (!array.is_dense()) {
        auto const dense = scratch.template take<T>(array.shape());
        ccnn::assign(backend, dense, array);
        array = dense;
      }
      backend.download(staging.data(), array.data(), array.size() * Index{sizeof(T)});
      return ccnn::View<T const, 3>(staging.data(), array.shape());
    };
    for (Index first = 0; first < count; first += portion) {
      ccnn::Workspace memory(backend);
      auto const shape = maps->shape().with(0, std::min(portion, count - first));
      Portion<B> arrays{.first = first,
                        .maps = memory.template take<T>(shape),
                        .subspaces = memory.template take<T>(shape.with(2, rank))};
      maps->read(backend, first, arrays.maps);
      if (gradient != nullptr) {
        arrays.maps_gradient = memory.template take<T>(shape);
        arrays.subspaces_gradient = memory.template take<T>(arrays.subspaces.shape());
        auto const on_host = staging.view().slice(0, 0, arrays.subspaces.size());
        gradient->read_rows(first, shape[0], on_host);
        ccnn::upload(backend, on_host, arrays.subspaces_gradient.flat());
      }

      auto const status = pool(backend, arrays, ms_by_repeat);
      result.status.insert(result.status.end(), status.begin(), status.end());
      output.append(to_host(arrays.subspaces).flat());
      if (gradient == nullptr) continue;
      auto const maps_gradient = to_host(maps->layout() == grassmann::MapLayout::channels_last
                                             ? arrays.maps_gradient.transposed()
                                             : arrays.maps_gradient);
      T const* const end = maps_gradient.data() + maps_gradient.size();
      if (T const* const bad = std::find_if_not(maps_gradient.data(), end, is_finite<T>);
          bad != end) {
        refuse_sample(files.input, first + (bad - maps_gradient.data()) / maps_gradient[0].size(),
                      "has a gradient too large for its precision; rescale it or use float64");
      }
      gradient_output->append(maps_gradient.flat());
    }
    stop_if_signalled();
    std::vector outputs{&output};
    if (gradient_output) outputs.push_back(&*gradient_output);
    ccnn::NpyWriter<T>::commit_together(outputs);

    std::sort(ms_by_repeat.begin(), ms_by_repeat.end());
    result.median_ms =
        (ms_by_repeat.data()[(repeats - 1) / 2] + ms_by_repeat.data()[repeats / 2]) / 2;
    return result;
  }

 private:
  template <ccnn::Backend B>
  struct Portion {
    Index first;
    ccnn::Out<B, T, 3> maps;
    ccnn::Out<B, T, 3> subspaces;
    ccnn::Out<B, T, 3> maps_gradient{};
    ccnn::Out<B, T, 3> subspaces_gradient{};
  };

  void stop_if_signalled() const {
    if (was_signalled())
      throw ccnn::Error("stopped by a signal; " + files.output + " was not written");
  }

  /// Adds the time of each repeat to its entry of `ms_by_repeat`.
  template <ccnn::Backend B>
  std::vector<grassmann::Status> pool(B& backend, Portion<B> const& portion,
                                      std::vector<double>& ms_by_repeat) const {
    std::vector<grassmann::Status> status;
    Stopwatch watch;
    for (double& ms : ms_by_repeat) {
      stop_if_signalled();
      ccnn::Workspace workspace(backend);
      auto const forward =
          grassmann::top_subspace(backend, portion.maps, portion.subspaces, workspace);
      if (gradient != nullptr) {
        grassmann::top_subspace_backward(backend, forward, portion.subspaces_gradient,
                                         portion.maps_gradient);
      }
      status = grassmann::read_status(backend, forward, portion.first);
      ms += watch.lap();
    }
    return status;
  }
};

}  // namespace tools
