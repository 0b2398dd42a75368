// The interface of every layer. Activations are dense and channels-last, (n, height, width,
// channels); a vector is (n, 1, 1, length).
#pragma once

#include "ccnn/nn/blueprint.hpp"
#include "ccnn/nn/parameter.hpp"
#include "ccnn/nn/pass.hpp"

namespace ccnn {
namespace detail {

struct LayerInternals {
  /// For a layer that becomes part of another.
  template <Backend B, Real T>
  static void join_network(Layer<B, T>& part) {
    if (part.state_) part.state_->change_origins(Origin::loaded, Origin::kept);
  }

  /// For a layer that takes in another, which is neither frozen nor from its file.
  template <Backend B, Real T>
  static void extend(Layer<B, T>& whole) {
    if (!whole.state_) return;
    whole.state_->mode.frozen = false;
    if (whole.state_->origin != Origin::drawn) whole.state_->origin = Origin::extended;
  }

  template <Backend B, Real T>
  static bool learns(Layer<B, T> const& layer) {
    return !layer.is_fixed() && !layer.is_frozen();
  }

  template <Backend B, Real T>
  static bool is_self_contained(Layer<B, T> const& layer) {
    return layer.is_self_contained();
  }

  template <Backend B, Real T>
  static void require_initialised(Layer<B, T> const& layer) {
    layer.require_initialised();
  }
};

}  // namespace detail

/// What a layer differentiates: the input and output of its forward pass, and dLoss/dOutput.
template <Backend B, Real T>
struct Backward {
  In<B, T, 4> input;
  In<B, T, 4> output;
  In<B, T, 4> gradient;
  bool wants_input_gradient;
};

/// The base of every layer and model. Call initialise() once, then forward() and backward() with a
/// Pass. To write a layer, override the pure virtual members; if it has weights, also set_up() and
/// list_parameters().
template <Backend B, Real T = float>
class Layer {
 public:
  using BackendType = B;
  using Value = T;
  using Features = In<B, T, 4>;

  Layer() = default;
  Layer(Layer&&) noexcept = default;
  Layer& operator=(Layer&&) noexcept = default;
  virtual ~Layer() = default;

  /// The name of its class, for messages and model files.
  [[nodiscard]] virtual std::string_view kind() const = 0;

  /// What a LayerFactory needs to build the layer again. Override it if the layer has options.
  [[nodiscard]] virtual Blueprint blueprint() const { return {std::string(kind())}; }

  /// Throws a ShapeError if the layer cannot take this input.
  [[nodiscard]] virtual Shape<4> output_shape(Shape<4> input) const = 0;

  /// The multiply-adds of inference, for one sample of such an input.
  [[nodiscard]] virtual Index multiply_adds(Shape<4> /*input*/) const { return 0; }

  /// Allocates the parameters and draws their first values. A second call reuses the memory. It
  /// leaves alone the layers that are frozen, and those from a file that a network has taken in.
  void initialise(B& backend, Random random) {
    if (!keeps_weights_ && !(state_ && state_->survives_initialising())) set_up(backend, random);
    initialised_ = true;
  }

  /// Makes initialise() do nothing from now on, so that trained weights survive in a new model.
  void keep_weights() {
    require_initialised();
    keeps_weights_ = true;
  }

  /// Initialises from a seed. It waits, so that other backends may use the model at once.
  void initialise(B& backend, std::uint64_t seed) {
    initialise(backend, Random(seed));
    backend.synchronise();
  }

  /// The weights and statistics of this layer and of all those in it.
  [[nodiscard]] ParameterList<B, T> parameters() {
    require_initialised();
    ParameterList<B, T> list;
    list_parameters(list);
    if (!state_) state_ = std::make_shared<State>();
    for (auto& parameter : detail::ListInternals::entries(list)) {
      if (parameter.owner == nullptr) parameter.owner = state_.get();
    }
    auto& layers = detail::ListInternals::layers(list);
    if (state_->parts != layers) state_->parts = layers;
    layers = {state_};
    return list;
  }

  /// From now on this layer, and all those in it, compute in training what they do in inference,
  /// and no step changes their weights or statistics. Gradients still pass through to the input.
  void freeze() {
    thaw();
    state_->for_all([](State& state) { state.mode.frozen = true; });
    for (auto const& parameter : parameters()) {
      if (parameter.role != Role::statistic)
        parameter.owner->idle_gradients.push_back(parameter.gradient);
    }
  }

  /// Lets this layer, and all those in it, train again.
  void thaw() {
    for_all_layers([](State& state) {
      state.mode.frozen = false;
      state.idle_gradients.clear();
    });
  }

  /// Whether this layer and all those in it are frozen.
  [[nodiscard]] bool is_frozen() const { return state_ && state_->is_wholly_frozen(); }

  /// Makes batch norm, and a tree's hyperplanes, use their running statistics in training too, and
  /// leave them as they are. The weights still learn. It holds for all the layers in this one.
  void keep_statistics(bool keep = true) {
    for_all_layers([keep](State& state) { state.mode.keeps_statistics = keep; });
  }

  /// Ends the training. Throughout this layer, each node of a shared level keeps its sum as weights
  /// of its own, and each normalised ConvBlock takes its batch norm into its filters. Inference
  /// then gives the same results with less work. To train on, make a new optimiser.
  void fold(B& backend) {
    auto const before = parameters();
    for (auto const& step : detail::ListInternals::folds(before)) step(backend);
    auto const left = parameters();
    state_->for_all([&](State& state) {
      std::erase_if(state.idle_gradients, [&](auto const& idle) {
        return std::none_of(left.begin(), left.end(), [&](auto const& entry) {
          return entry.gradient.data() == idle.data();
        });
      });
    });
  }

  /// Returns the output, which the pass owns. The input must stay unchanged until backward() has
  /// run.
  Features forward(Features input, Pass<B>& pass) const {
    require_initialised();
    detail::require<ShapeError>(input.extent(0) == pass.sample_count(), kind(),
                                ": the input has shape ", input.shape(), ", but the pass has ",
                                pass.sample_count(), " samples");
    Shape<4> const expected = output_shape(input.shape());
    typename Pass<B>::Scope const scope(pass);
    input = dense(input, pass);
    bool const training = pass.is_training();
    // A frozen layer keeps no activations, since most have nothing before them that learns.
    bool const only_infers = training && !pass.context_.repeats && is_frozen();
    enter(pass);
    pass.context_.training = training && !only_infers;
    Features const output = dense(compute(input, pass), pass);
    pass.context_.training = training;
    detail::require_shape(kind(), "the output", output.shape(), expected, "the input",
                          input.shape());
    pass.save(Record{input, output, only_infers});
    if (!training && scope.is_outermost()) {
      report_non_finite(output, detail::Fault::non_finite_output, pass);
      pass.check();
    }
    return output;
  }

  /// Adds to the parameters' gradients, given dLoss/dOutput of this pass's latest forward().
  void backward(Features gradient, Pass<B>& pass) { backward(gradient, pass, false); }

  /// The same, and returns dLoss/dInput.
  Features backward_to_input(Features gradient, Pass<B>& pass) {
    return backward(gradient, pass, true);
  }

  /// Either of the two, for a layer that holds other layers.
  Features backward(Features gradient, Pass<B>& pass, bool wants_input_gradient) {
    auto record = pass.records().template pop<Record>({this, kind()});
    if ((record.was_inferred || is_fixed()) && !wants_input_gradient) return {};
    detail::require_shape(kind(), "the gradient", gradient.shape(), record.output.shape(),
                          "the output", record.output.shape());
    typename Pass<B>::Scope const scope(pass);
    gradient = dense(gradient, pass);
    if (scope.is_outermost()) report_non_finite(gradient, detail::Fault::non_finite_gradient, pass);
    enter(pass);
    if (record.was_inferred) {
      pass.context_.repeats = true;
      record.output = dense(compute(record.input, pass), pass);
    }
    Features const input_gradient =
        differentiate({record.input, record.output, gradient, wants_input_gradient}, pass);
    if (state_) {
      for (auto const& idle : state_->idle_gradients) assign(pass.backend(), idle, 0);
    }
    return input_gradient;
  }

 protected:
  /// Allocates the parameters and draws their first values.
  virtual void set_up(B& /*backend*/, Random /*random*/) {}
  /// Adds each of its parameters, and those of the layers in it, to the list.
  virtual void list_parameters(ParameterList<B, T>& /*list*/) {}

  /// Takes its output from the pass, and saves there whatever else differentiate() needs.
  virtual Features compute(Features input, Pass<B>& pass) const = 0;

  /// Adds to the parameters' gradients. Returns dLoss/dInput, or anything if that is not wanted.
  virtual Features differentiate(Backward<B, T> const& call, Pass<B>& pass) = 0;

  Blueprint blueprint_of(auto const& options) const { return Blueprint::of(kind(), options); }

  /// For a layer made of parts that are initialised already.
  void adopt_weights() { initialised_ = keeps_weights_ = true; }

  [[nodiscard]] bool is_initialised() const { return initialised_; }

  void require_initialised() const {
    detail::require(initialised_, kind(), ": call initialise(backend, seed) first");
  }

  static Features dense(Features features, Pass<B>& pass) {
    if (features.is_dense()) return features;
    auto const copy = pass.template take<T>(features.shape());
    assign(pass.backend(), copy, features);
    return copy;
  }

 private:
  friend struct detail::LayerInternals;
  using State = detail::LayerState<B, T>;

  /// Internal. Whether its output and its input's gradient are whole arrays that it takes from the
  /// pass, and it shows no array to a user's code. What passes between two such layers can be
  /// given back in the backward pass.
  [[nodiscard]] virtual bool is_self_contained() const { return false; }

  /// Internal. Whether the layers that it runs are lasting parts of it, whose weights it does not
  /// write. A user's layer may make a convolution in each call, whose filters must not be kept.
  [[nodiscard]] virtual bool has_lasting_weights() const { return false; }

  /// Internal. Whether it has nothing to learn, so that as a first layer it needs no gradient.
  [[nodiscard]] virtual bool is_fixed() const { return false; }

  /// All that a frozen layer runs is frozen, also a part that it does not list.
  void enter(Pass<B>& pass) const {
    if (!has_lasting_weights()) pass.context_.keeps_filters = false;
    pass.context_.layer = {this, kind()};
    if (!pass.context_.repeats) pass.context_.mode = state_ ? state_->mode : detail::TrainingMode();
  }

  void for_all_layers(auto const& change) {
    static_cast<void>(parameters());  // This finds the parts, also those of a user's own layer.
    state_->for_all(change);
  }

  static void report_non_finite(Features features, detail::Fault fault, Pass<B>& pass) {
    Index const columns = features.rows().extent(1);
    pass.backend().reduce(
        features.extent(0), columns,
        detail::ReportNonFiniteRows<T>{features.data(), columns, pass.samples(), fault});
  }

  struct Record {
    Features input;
    Features output;
    bool was_inferred = false;
  };

  std::shared_ptr<State> state_;  ///< Null until parameters() has run.
  bool initialised_ = false;
  bool keeps_weights_ = false;
};

namespace detail {

/// A layer on the heap, whether or not it is there already, as a part of another.
template <class Made>
auto boxed(Made layer) {
  if constexpr (requires { layer.release(); }) {
    require(layer != nullptr, "a layer is null");
    LayerInternals::join_network(*layer);
    return layer;
  } else {
    return boxed(std::make_unique<Made>(std::move(layer)));
  }
}

inline void require_positive(std::string_view layer, std::string_view option, Index value) {
  require(value > 0, layer, ": ", option, " must be positive, not ", value);
}

}  // namespace detail
}  // namespace ccnn
