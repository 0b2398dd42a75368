// Two images through one network, for verification. The input joins them along the channels; the
// output is (|a − b|, a · b) of their features, which is the same in either order, or else (a, b).
#pragma once

#include "ccnn/nn/factory.hpp"

namespace ccnn {

namespace detail {

/// Copies one image out of each pair, or back in.
template <Real T, bool ToPairs>
struct MoveHalf {
  T const* source;
  T* target;
  Index channels;
  Index half;

  CCNN_HD void operator()(Index c, Index pixel) const {
    Index const alone = pixel * channels + c;
    Index const paired = (2 * pixel + half) * channels + c;
    target[ToPairs ? paired : alone] = source[ToPairs ? alone : paired];
  }
};

template <Real T>
struct ComparePair {
  T const* a;
  T const* b;
  T* output;
  Index length;

  CCNN_HD void operator()(Index n, Index i) const {
    output[2 * n * length + i] = std::abs(a[n * length + i] - b[n * length + i]);
    output[(2 * n + 1) * length + i] = a[n * length + i] * b[n * length + i];
  }
};

template <Real T>
struct ComparePairGradient {
  T const* own;
  T const* other;
  T const* output_gradient;
  T* gradient;
  Index length;

  CCNN_HD void operator()(Index n, Index i) const {
    T const a = own[n * length + i];
    T const b = other[n * length + i];
    T const sign = static_cast<T>((a > b ? 1 : 0) - (a < b ? 1 : 0));
    gradient[n * length + i] =
        sign * output_gradient[2 * n * length + i] + b * output_gradient[(2 * n + 1) * length + i];
  }
};

}  // namespace detail

/// What a Siamese layer makes of the features a and b of a pair's two images.
enum class PairOutput : std::uint8_t {
  compared,      ///< (|a − b|, a · b), element by element.
  side_by_side,  ///< (a, b), for PairCosine and contrastive_loss().
};

/// Pairs (n, height, width, 2 · channels) become (n, 1, 1, 2 · features), where `tower` gives that
/// many features for an image. Each image takes its own route. The two share their sample's id, and
/// so their dropout masks.
template <Backend B, Real T = float>
class Siamese final : public Layer<B, T> {
  using Features = In<B, T, 4>;

 public:
  explicit Siamese(std::unique_ptr<Layer<B, T>> tower, PairOutput output = PairOutput::compared)
      : tower_(detail::boxed(std::move(tower))), compares_(output == PairOutput::compared) {}

  static Siamese rebuild(Blueprint const& blueprint, LayerFactory<B, T> const& factory) {
    detail::require(blueprint.parts.size() == 1, "Siamese: needs one part, its tower");
    return Siamese(factory.build(blueprint.parts[0]), blueprint.options.contains("side_by_side")
                                                          ? PairOutput::side_by_side
                                                          : PairOutput::compared);
  }

  [[nodiscard]] std::string_view kind() const override { return "Siamese"; }

  [[nodiscard]] Blueprint blueprint() const override {
    Blueprint whole{"Siamese"};
    if (!compares_) whole.options["side_by_side"] = 1;
    whole.add_part("tower", tower_->blueprint());
    return whole;
  }

  [[nodiscard]] Shape<4> output_shape(Shape<4> input) const override {
    return {input[0], 1, 1, 2 * tower_->output_shape(half_of(input)).with(0, 1).size()};
  }

  [[nodiscard]] Index multiply_adds(Shape<4> input) const override {
    return 2 * tower_->multiply_adds(half_of(input));
  }

 private:
  struct Both {
    Features features[2];
  };

  static Shape<4> half_of(Shape<4> input) {
    detail::require<ShapeError>(input[3] % 2 == 0, "Siamese: the input of shape ", input,
                                " is not two images joined along the channels");
    return input.with(3, input[3] / 2);
  }

  void set_up(B& backend, Random random) override { tower_->initialise(backend, random); }
  void list_parameters(ParameterList<B, T>& list) override {
    list.add("tower", tower_->parameters());
  }

  Features compute(Features pairs, Pass<B>& pass) const override {
    Both both;
    for (Index half = 0; half < 2; ++half) {
      auto const images = pass.template take<T>(half_of(pairs.shape()));
      pass.backend().for_each(
          images.extent(3), images.shape().with(3, 1).size(),
          detail::MoveHalf<T, false>{pairs.data(), images.data(), images.extent(3), half});
      both.features[half] = tower_->forward(images, pass);
    }
    auto const output = pass.template take<T>(output_shape(pairs.shape()));
    Index const length = output.extent(3) / 2;
    if (compares_) {
      pass.backend().for_each(
          pairs.extent(0), length,
          detail::ComparePair<T>{both.features[0].data(), both.features[1].data(), output.data(),
                                 length});
    } else {
      for (Index half = 0; half < 2; ++half)
        assign(pass.backend(), output.rows().slice(1, half * length, length),
               both.features[half].rows());
    }
    pass.save(both);
    return output;
  }

  Features differentiate(Backward<B, T> const& call, Pass<B>& pass) override {
    auto const both = pass.template restore<Both>();
    Index const length = call.output.extent(3) / 2;
    auto const pairs_gradient =
        call.wants_input_gradient ? pass.template take<T>(call.input.shape()) : Out<B, T, 4>{};
    for (Index half = 1; half >= 0; --half) {
      auto const gradient = pass.template take<T>(both.features[half].shape());
      if (compares_) {
        pass.backend().for_each(call.input.extent(0), length,
                                detail::ComparePairGradient<T>{
                                    both.features[half].data(), both.features[1 - half].data(),
                                    call.gradient.data(), gradient.data(), length});
      } else {
        assign(pass.backend(), gradient.rows(),
               call.gradient.rows().slice(1, half * length, length));
      }
      Features const images = tower_->backward(gradient, pass, call.wants_input_gradient);
      if (!call.wants_input_gradient) continue;
      pass.backend().for_each(
          images.extent(3), images.shape().with(3, 1).size(),
          detail::MoveHalf<T, true>{images.data(), pairs_gradient.data(), images.extent(3), half});
    }
    return pairs_gradient;
  }

  std::unique_ptr<Layer<B, T>> tower_;
  bool compares_;
};

}  // namespace ccnn
