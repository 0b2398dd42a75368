// A conditional CNN whose weights belong to Python. They are copied in before each pass, which
// takes a few per cent of a training step, and so may be any tensors.
#pragma once

#include "ccnn/io/model_file.hpp"
#include "ccnn/models/conditional_cnn.hpp"
#include "ccnn/tree/forest.hpp"
#include "ccnn/tree/mirror_split.hpp"
#include "common.hpp"

namespace binding {

/// Those of the programs' trees, forests and plain networks.
template <ccnn::Real T>
ccnn::LayerFactory<ccnn::Cpu, T> layers_of_trees() {
  using namespace ccnn;
  LayerFactory<Cpu, T> factory;
  factory.template add<BatchNorm<Cpu, T>>("BatchNorm");
  factory.template add<Conv2d<Cpu, T>>("Conv2d");
  factory.template add<ConvBlock<Cpu, T>>("ConvBlock");
  factory.template add<CosineLogits<Cpu, T>>("CosineLogits");
  factory.template add<Dropout<Cpu, T>>("Dropout");
  factory.template add<Embedding<Cpu, T>>("Embedding");
  factory.template add<Forest<Cpu, T>>("Forest");
  factory.template add<ImageNorm<Cpu, T>>("ImageNorm");
  factory.template add<Linear<Cpu, T>>("Linear");
  factory.template add<MirrorSplit<Cpu, T>>("MirrorSplit");
  factory.template add<Relu<Cpu, T>>("Relu");
  factory.template add<RoutingTree<Cpu, T>>("RoutingTree");
  factory.template add<Sequential<Cpu, T>>("Sequential");
  return factory;
}

/// A tensor holds a parameter over this power of two. Adam's steps do not depend on a gradient's
/// size, so it then moves the parameter at about the multiple of its rate that the layer asks for.
inline double unit_of(auto const& parameter) {
  return parameter.rate_factor > 0 ? std::exp2(std::round(std::log2(parameter.rate_factor))) : 1;
}

/// It holds one pass at a time. Images are (n, channels, height, width), from 0 to 1.
template <ccnn::Real T>
class Network {
 public:
  template <class Value>
  using Images = ccnn::View<Value, 4>;
  /// One for each parameter, in order. One that is empty is left out.
  using Arrays = std::vector<std::span<T>>;

  Network(ccnn::Blueprint const& blueprint, int threads, std::uint64_t seed)
      : backend_({.threads = threads}), layers_(layers_of_trees<T>().build(blueprint)) {
    layers_->initialise(backend_, seed);
    parameters_ = layers_->parameters();
  }

  [[nodiscard]] auto const& parameters() const { return parameters_; }

  void take_values(Arrays const& arrays) {
    for_each_array(arrays, [&](auto const& parameter, ccnn::View<T, 1> given) {
      ccnn::assign(backend_, parameter.value.flat(), given * unit_of(parameter));
    });
  }

  void take_switches(std::vector<bool> const& are_on) {
    auto const& switches = ccnn::detail::ListInternals::switches(parameters_);
    require(are_on.size() == switches.size(), "ConditionalCnn: a buffer is missing");
    for (auto next = are_on.begin(); auto const& [name, is_on] : switches) *is_on = *next++;
  }

  void give_values(Arrays const& arrays) {
    for_each_array(arrays, [&](auto const& parameter, ccnn::View<T, 1> target) {
      ccnn::assign(backend_, target, parameter.value.flat() * (1 / unit_of(parameter)));
    });
  }

  /// `step` keys the noise. Unless it is `learning`, the pass computes what inference does.
  void forward(Images<T const> images, ccnn::View<T, 2> logits, bool for_backward, bool learning,
               Index step) {
    pass_.emplace(backend_,
                  typename ccnn::Pass<ccnn::Cpu>::Options{.samples = images.extent(0),
                                                          .training = for_backward || learning,
                                                          .step = step,
                                                          .as_in_inference = !learning});
    ccnn::assign(backend_, logits, layers_->forward(levels_of(images), *pass_).rows());
  }

  /// It also moves the running statistics, after a pass that was learning.
  void backward(ccnn::View<T const, 2> of_logits, Images<T> of_images, Arrays const& of_values) {
    require(pass_.has_value(), "ConditionalCnn: there is no pass to differentiate");
    auto const gradient = pass_->template take<T>(of_logits.extent(0), 1, 1, of_logits.extent(1));
    ccnn::assign(backend_, gradient.rows(), of_logits);
    ccnn::zero_gradients(backend_, parameters_);
    auto const of_levels = layers_->backward(gradient, *pass_, !of_images.empty());
    if (!of_images.empty()) ccnn::assign(backend_, channels_last(of_images), 2 * of_levels);
    for_each_array(of_values, [&](auto const& parameter, ccnn::View<T, 1> target) {
      ccnn::assign(backend_, target, parameter.gradient.flat() * unit_of(parameter));
    });
    pass_.reset();
  }

  /// The leaf of each image, for each tree.
  std::vector<ccnn::Tensor<std::int32_t, 1>> leaves(Images<T const> images) {
    ccnn::Trace trace;
    start_inference(images).record(trace);
    layers_->forward(levels_of(images), *pass_);
    pass_.reset();
    return std::move(trace.leaves);
  }

  void grow(Images<T const> images, ccnn::Groups<ccnn::Cpu> groups) {
    auto* const series = dynamic_cast<ccnn::Sequential<ccnn::Cpu, T>*>(layers_.get());
    require(series != nullptr && layers_->blueprint().parts[0].name == "tree",
            "grow: a forest, or a tree behind a mirror split, grows only in the programs");
    start_inference(images);
    dynamic_cast<ccnn::RoutingTree<ccnn::Cpu, T>&>((*series)["tree"])
        .grow(backend_, levels_of(images), groups);
  }

  /// Folded, as the programs save it. That leaves the network unfit for anything else.
  void save(std::filesystem::path const& path, ccnn::ModelInfo const& info) {
    layers_->fold(backend_);
    parameters_ = layers_->parameters();
    ccnn::save_model(path, backend_, *layers_, info);
  }

 private:
  template <class Value>
  static Images<Value> channels_last(Images<Value> images) {
    return images.transposed(1, 2).transposed(2, 3);
  }

  ccnn::Pass<ccnn::Cpu>& start_inference(Images<T const> images) {
    return pass_.emplace(backend_,
                         typename ccnn::Pass<ccnn::Cpu>::Options{.samples = images.extent(0)});
  }

  /// From −1 to 1, as the layers take them.
  Images<T const> levels_of(Images<T const> images) {
    auto const levels = pass_->template take<T>(channels_last(images).shape());
    ccnn::assign(backend_, levels, 2 * channels_last(images) - 1);
    return levels;
  }

  void for_each_array(Arrays const& arrays, auto const& action) const {
    require(std::ssize(arrays) == parameters_.size(), "ConditionalCnn: a parameter is missing");
    for (auto next = arrays.begin(); auto const& parameter : parameters_) {
      std::span<T> const array = *next++;
      if (array.data() == nullptr) continue;
      require<ccnn::ShapeError>(std::ssize(array) == parameter.value.size(),
                                "ConditionalCnn: ", parameter.name, " has ", array.size(),
                                " values, and must have ", parameter.value.size());
      action(parameter, ccnn::View<T, 1>(array.data(), {array.size()}));
    }
  }

  ccnn::Cpu backend_;
  std::unique_ptr<ccnn::Layer<ccnn::Cpu, T>> layers_;
  ccnn::ParameterList<ccnn::Cpu, T> parameters_;
  std::optional<ccnn::Pass<ccnn::Cpu>> pass_;
};

}  // namespace binding
