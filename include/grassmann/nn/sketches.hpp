// Compact bilinear pooling: random features whose inner products are, on average, those of full
// bilinear pooling. The draws follow from the seed and are saved with the model.
#pragma once

#include "ccnn/nn/detail/positions.hpp"
#include "grassmann/nn/bilinear.hpp"

namespace grassmann {

namespace detail {

template <Real T>
struct DrawSigns {
  T* signs;
  ccnn::Random random;
  CCNN_HD void operator()(Index i) const { signs[i] = random.uniform(i) < 0.5F ? -1 : 1; }
};

template <Real T>
struct DrawBuckets {
  T* buckets;
  ccnn::Random random;
  Index count;
  CCNN_HD void operator()(Index i) const { buckets[i] = static_cast<T>(random.below(count, i)); }
};

/// Where the product of channels i and j goes, and with which sign.
template <Real T>
struct PairHash {
  T const* buckets;  ///< (2, channels)
  T const* signs;    ///< (2, channels)
  int channels;
  int features;

  [[nodiscard]] CCNN_HD std::int32_t bucket(int pair) const {
    T const sum = buckets[pair / channels] + buckets[channels + pair % channels];
    return 0 <= sum && sum < static_cast<T>(2 * features) ? static_cast<int>(sum) % features : 0;
  }
  [[nodiscard]] CCNN_HD T sign(int pair) const {
    return signs[pair / channels] * signs[channels + pair % channels];
  }
};

template <Real T>
struct TabulatePairs {
  PairHash<T> hash;
  std::int32_t* buckets;
  T* signs;

  CCNN_HD void operator()(Index pair) const {
    buckets[pair] = hash.bucket(static_cast<int>(pair));
    signs[pair] = hash.sign(static_cast<int>(pair));
  }
};

template <Real T>
struct SumBuckets {
  T const* products;
  T const* signs;
  std::int32_t const* order;
  std::int32_t const* offsets;
  Index pairs;
  Index features;
  T* sketches;

  CCNN_HD void operator()(Index n, Index bucket) const {
    T sum = 0;
    for (Index i = offsets[bucket]; i < offsets[bucket + 1]; ++i)
      sum += signs[order[i]] * products[n * pairs + order[i]];
    sketches[n * features + bucket] = sum;
  }
};

template <Real T>
struct SpreadBuckets {
  T const* sketches;
  T const* signs;
  std::int32_t const* buckets;
  Index pairs;
  Index features;
  T* products;

  CCNN_HD void operator()(Index n, Index pair) const {
    products[n * pairs + pair] = signs[pair] * sketches[n * features + buckets[pair]];
  }
};

template <Backend B, Real T>
class Sketch : public ccnn::Layer<B, T> {
 public:
  struct Options {
    Index channels = 0;     ///< Of the input.
    Index features = 8192;  ///< Of the output.

    void fields(auto&& visit) { visit("channels", channels, "features", features); }
  };

  [[nodiscard]] ccnn::Blueprint blueprint() const override { return this->blueprint_of(options_); }

  [[nodiscard]] Shape<4> output_shape(Shape<4> input) const override {
    require_shape(this->kind(), "the input", input, input.with(3, options_.channels), "the sketch",
                  Shape{options_.channels, options_.features});
    return {input[0], 1, 1, options_.features};
  }

 protected:
  explicit Sketch(Options options) : options_(options) {
    require(0 < options.channels && options.channels <= 1 << 15 && 0 < options.features &&
                options.features <= 1 << 22,
            "a sketch takes 1 to 2^15 channels and 1 to 2^22 features, not ", options.channels,
            " and ", options.features);
  }

  Options options_;
};

}  // namespace detail

/// (n, height, width, channels) becomes (n, 1, 1, features). Feature j is the mean over the
/// positions x of (aⱼᵀx)(bⱼᵀx) / √features, for random signs a and b.
template <Backend B, Real T = float>
class RandomMaclaurin final : public detail::Sketch<B, T> {
  using detail::Sketch<B, T>::options_;

 public:
  explicit RandomMaclaurin(typename RandomMaclaurin::Options options)
      : detail::Sketch<B, T>(options) {}

  [[nodiscard]] std::string_view kind() const override { return "RandomMaclaurin"; }
  [[nodiscard]] Index multiply_adds(Shape<4> input) const override {
    return input.with(0, 2 * options_.features).size();
  }

 private:
  void set_up(B& backend, ccnn::Random random) override {
    detail::reset_to_zeros(backend, signs_, Shape{2, options_.channels, options_.features});
    ccnn::for_each(backend, signs_.size(), detail::DrawSigns<T>{signs_.data(), random});
  }

  void list_parameters(ccnn::ParameterList<B, T>& list) override { list.add("signs", signs_); }

  [[nodiscard]] double weight() const {
    return 1 / std::sqrt(static_cast<double>(options_.features));
  }

  /// One sample at a time, since its projections (2, hw, d) dwarf its map.
  In<B, T, 4> compute(In<B, T, 4> input, ccnn::Pass<B>& pass) const override {
    auto const output = pass.template take<T>(this->output_shape(input.shape()));
    for (Index n = 0; n < input.extent(0); ++n) {
      detail::Algebra<B, T> algebra(pass.backend());
      auto const both = algebra.product(detail::as_matrices(input)[n].repeated(2), signs_);
      ccnn::assign(pass.backend(), both[0], weight() * both[0] * both[1]);
      detail::average_positions(pass.backend(), both.slice(0, 0, 1), output[n]);
    }
    return output;
  }

  In<B, T, 4> differentiate(ccnn::Backward<B, T> const& call, ccnn::Pass<B>& pass) override {
    if (!call.wants_input_gradient) return {};
    auto const input_gradient = pass.template take<T>(call.input.shape());
    for (Index n = 0; n < call.input.extent(0); ++n) {
      detail::Algebra<B, T> algebra(pass.backend());
      auto const x = detail::as_matrices(call.input)[n];
      auto const both = algebra.product(x.repeated(2), signs_);
      ccnn::assign(pass.backend(), both, both * call.gradient[n]);
      for (int side = 0; side < 2; ++side) {
        ccnn::matmul(
            pass.backend(), both[side], signs_.view()[1 - side].transposed(),
            detail::as_matrices(input_gradient)[n],
            {.scale = weight() / static_cast<double>(x.extent(0)), .accumulate = side == 1});
      }
    }
    return input_gradient;
  }

  ccnn::TensorOn<B, T, 3> signs_;
};

/// (n, height, width, channels) becomes (n, 1, 1, features): the circular convolution of two count
/// sketches of each position, averaged. That equals one count sketch of XᵀX / hw, which is how it
/// is computed: at these sizes, in fewer operations than by FFT.
template <Backend B, Real T = float>
class TensorSketch final : public detail::Sketch<B, T> {
  using detail::Sketch<B, T>::options_;

 public:
  explicit TensorSketch(typename TensorSketch::Options options) : detail::Sketch<B, T>(options) {}

  [[nodiscard]] std::string_view kind() const override { return "TensorSketch"; }
  [[nodiscard]] Index multiply_adds(Shape<4> input) const override {
    return bilinear_.multiply_adds(input);
  }

 private:
  struct Table {
    Out<B, std::int32_t, 1> buckets;
    T const* signs;
  };

  void set_up(B& backend, ccnn::Random random) override {
    bilinear_.initialise(backend, random);
    detail::reset_to_zeros(backend, buckets_, Shape{2, options_.channels});
    detail::reset_to_zeros(backend, signs_, buckets_.shape());
    ccnn::for_each(backend, signs_.size(), detail::DrawSigns<T>{signs_.data(), random.fork(0)});
    ccnn::for_each(backend, buckets_.size(),
                   detail::DrawBuckets<T>{buckets_.data(), random.fork(1), options_.features});
  }

  void list_parameters(ccnn::ParameterList<B, T>& list) override {
    list.add("buckets", buckets_);
    list.add("signs", signs_);
  }

  In<B, T, 4> compute(In<B, T, 4> input, ccnn::Pass<B>& pass) const override {
    B& backend = pass.backend();
    Index const pairs = detail::square(options_.channels);
    auto const buckets = pass.template take<std::int32_t>(pairs);
    T* const signs = pass.template take<T>(pairs).data();
    ccnn::for_each(backend, pairs,
                   detail::TabulatePairs<T>{
                       {buckets_.data(), signs_.data(), static_cast<int>(options_.channels),
                        static_cast<int>(options_.features)},
                       buckets.data(),
                       signs});
    auto const order = pass.template take<std::int32_t>(pairs);
    auto const offsets = pass.template take<std::int32_t>(options_.features + 1);
    ccnn::stable_partition(backend, buckets, order, offsets);
    auto const output = pass.template take<T>(this->output_shape(input.shape()));
    backend.for_each(
        input.extent(0), options_.features,
        detail::SumBuckets<T>{bilinear_.forward(input, pass).data(), signs, order.data(),
                              offsets.data(), pairs, options_.features, output.data()});
    pass.save(Table{buckets, signs});
    return output;
  }

  In<B, T, 4> differentiate(ccnn::Backward<B, T> const& call, ccnn::Pass<B>& pass) override {
    auto const table = pass.template restore<Table>();
    auto const gradient = pass.template take<T>(bilinear_.output_shape(call.input.shape()));
    pass.backend().for_each(
        gradient.extent(0), table.buckets.size(),
        detail::SpreadBuckets<T>{call.gradient.data(), table.signs, table.buckets.data(),
                                 table.buckets.size(), options_.features, gradient.data()});
    return bilinear_.backward(gradient, pass, call.wants_input_gradient);
  }

  Bilinear<B, T> bilinear_;
  ccnn::TensorOn<B, T, 2> buckets_;
  ccnn::TensorOn<B, T, 2> signs_;
};

}  // namespace grassmann
