// The interface of every layer. Activations are dense and channels-last, (n, height, width,
// channels); a vector is (n, 1, 1, length).
#pragma once

#include <cstdint>
#include <string_view>

#include "ccnn/nn/blueprint.hpp"
#include "ccnn/nn/parameter.hpp"
#include "ccnn/nn/pass.hpp"

namespace ccnn {

/// What a layer differentiates: the input and output of its forward pass, and dLoss/dOutput.
template <Backend B, Real T>
struct Backward {
  In<B, T, 4> input;
  In<B, T, 4> output;
  In<B, T, 4> gradient;
  bool wants_input_gradient;
};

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

  [[nodiscard]] virtual std::string_view kind() const = 0;

  /// What a LayerFactory needs to build the layer again. Override it if the layer has options.
  [[nodiscard]] virtual Blueprint blueprint() const { return {std::string(kind())}; }

  /// Throws a ShapeError if the layer cannot take this input.
  [[nodiscard]] virtual Shape<4> output_shape(Shape<4> input) const = 0;

  /// The multiply-adds of inference, for one sample of such an input.
  [[nodiscard]] virtual Index multiply_adds(Shape<4> /*input*/) const { return 0; }

  /// Allocates the parameters and draws their first values. A second call reuses the memory.
  void initialise(B& backend, Random random) {
    if (!keeps_weights_) set_up(backend, random);
    initialised_ = true;
  }

  /// Makes initialise() do nothing from now on, so that trained weights survive in a new model.
  void keep_weights() {
    require_initialised();
    keeps_weights_ = true;
  }

  /// The same from a seed. It waits, so that other backends may use the model at once.
  void initialise(B& backend, std::uint64_t seed) {
    initialise(backend, Random(seed));
    backend.synchronise();
  }

  [[nodiscard]] ParameterList<B, T> parameters() {
    require_initialised();
    ParameterList<B, T> list;
    list_parameters(list);
    return list;
  }

  /// The input must stay unchanged until backward() has run.
  Features forward(Features input, Pass<B>& pass) const {
    require_initialised();
    detail::require<ShapeError>(input.extent(0) == pass.sample_count(), kind(),
                                ": the input has shape ", input.shape(), ", but the pass has ",
                                pass.sample_count(), " samples");
    Shape<4> const expected = output_shape(input.shape());
    typename Pass<B>::Scope const scope(pass);
    input = dense(input, pass);
    Features const output = dense(compute(input, pass), pass);
    detail::require_shape(kind(), "the output", output.shape(), expected, "the input",
                          input.shape());
    pass.save(Record{input, output, this});
    if (!pass.is_training() && scope.is_outermost()) {
      report_non_finite(output, Fault::non_finite_output, pass);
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
    auto const record = pass.template restore<Record>();
    detail::require(record.layer == this, kind(),
                    ": backward() must follow this layer's own forward(), in reverse order");
    detail::require_shape(kind(), "the gradient", gradient.shape(), record.output.shape(),
                          "the output", record.output.shape());
    typename Pass<B>::Scope const scope(pass);
    gradient = dense(gradient, pass);
    if (scope.is_outermost()) report_non_finite(gradient, Fault::non_finite_gradient, pass);
    return differentiate({record.input, record.output, gradient, wants_input_gradient}, pass);
  }

 protected:
  virtual void set_up(B& /*backend*/, Random /*random*/) {}
  virtual void list_parameters(ParameterList<B, T>& /*list*/) {}

  /// Takes its output from the pass, and saves there whatever else differentiate() needs.
  virtual Features compute(Features input, Pass<B>& pass) const = 0;

  /// Returns dLoss/dInput, or anything if that is not wanted.
  virtual Features differentiate(Backward<B, T> const& call, Pass<B>& pass) = 0;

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
  static void report_non_finite(Features features, Fault fault, Pass<B>& pass) {
    Index const columns = features.rows().extent(1);
    pass.backend().reduce(
        features.extent(0), columns,
        detail::ReportNonFiniteRows<T>{features.data(), columns, pass.samples(), fault});
  }

  struct Record {
    Features input;
    Features output;
    Layer const* layer = nullptr;
  };

  bool initialised_ = false;
  bool keeps_weights_ = false;
};

namespace detail {

/// A layer on the heap, whether or not it is there already.
template <class Made>
auto boxed(Made layer) {
  if constexpr (requires { layer.release(); }) {
    require(layer != nullptr, "a layer is null");
    return layer;
  } else {
    return std::make_unique<Made>(std::move(layer));
  }
}

inline void require_positive(std::string_view layer, std::string_view option, Index value) {
  require(value > 0, layer, ": ", option, " must be positive, not ", value);
}

}  // namespace detail
}  // namespace ccnn
