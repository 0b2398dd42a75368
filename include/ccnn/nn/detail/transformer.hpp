// The layers of a vision transformer, for inference. Its tokens are (n, 1, 1 + patches, channels):
// the class token, which sums up the image, and then one for each patch, row by row.
#pragma once

#include "ccnn/backend/detail/attention_call.hpp"
#include "ccnn/nn/conv2d.hpp"
#include "ccnn/nn/detail/token_kernels.hpp"

namespace ccnn::detail {

/// The base of a layer that has no backward pass. Frozen, it may come before layers that learn.
template <Backend B, Real T, class Base = Layer<B, T>>
class InferenceLayer : public Base {
 protected:
  using Base::Base;

 private:
  In<B, T, 4> differentiate(Backward<B, T> const& /*call*/, Pass<B>& /*pass*/) final {
    fail(this->kind(), ": it has no backward pass; freeze() it and all the layers before it");
  }
};

/// A linear map of each token, which is a 1×1 convolution and so has its packed filters.
template <Backend B, Real T>
class TokenLinear final : public InferenceLayer<B, T, FilterLayer<B, T>> {
  using Features = In<B, T, 4>;

 public:
  TokenLinear(Index from, Index to)
      : InferenceLayer<B, T, FilterLayer<B, T>>("TokenLinear",
                                                {.from = from, .to = to, .kernel = 1}) {}

  [[nodiscard]] std::string_view kind() const override { return "TokenLinear"; }

  /// The caller may write to the result.
  Out<B, T, 4> apply(Features input, Pass<B>& pass) const {
    Features const output = compute(input, pass);
    return {const_cast<T*>(output.data()), output.shape()};
  }

  Features with_gelu(Features input, Pass<B>& pass) const {
    if (this->fuses(pass.backend()))
      return this->convolve_fused(input, {.gelu = true}, pass, [](auto&... /*call*/) {});
    auto const output = apply(input, pass);
    assign(pass.backend(), output, map(Gelu{}, output));
    return output;
  }

  /// base + scales · (W input + b), with a scale for each output channel.
  Features add_to(Features base, In<B, T, 1> scales, Features input, Pass<B>& pass) const {
    if (!this->fuses(pass.backend())) {
      auto const output = apply(input, pass);
      assign(pass.backend(), output, base + scales * output);
      return output;
    }
    return this->convolve_fused(input, {.addend = base.data()}, pass,
                                [&](FusedConvCall<T>& call, Workspace<B>& memory) {
                                  auto const biases = memory.template take<T>(scales.shape());
                                  assign(memory.backend(), biases, scales * this->bias_.value);
                                  call.scales = scales.data();
                                  call.biases = biases.data();
                                });
  }

 private:
  Features compute(Features input, Pass<B>& pass) const override {
    return this->convolve_packed(input, pass);
  }
};

/// Gives each position's channels a mean of 0 and a variance of 1, then a scale and a shift for
/// each channel. The shape stays the same. It has no backward pass.
template <Backend B, Real T = float>
class LayerNorm final : public InferenceLayer<B, T> {
 public:
  struct Options {
    Index channels = 0;
    double epsilon = 1e-6;  ///< Added to the variance.

    void fields(auto&& visit) { visit("channels", channels, "epsilon", epsilon); }
  };

  explicit LayerNorm(Options const& options) : options_(options) {
    require_positive("LayerNorm", "channels", options.channels);
    require(options.epsilon > 0, "LayerNorm: epsilon must be positive");
  }

  [[nodiscard]] std::string_view kind() const override { return "LayerNorm"; }
  [[nodiscard]] Blueprint blueprint() const override { return Blueprint::of(kind(), options_); }

  [[nodiscard]] Shape<4> output_shape(Shape<4> input) const override {
    require_shape(kind(), "the input", input, input.with(3, options_.channels), "the weight",
                  Shape{options_.channels});
    return input;
  }

 private:
  void set_up(B& backend, Random /*random*/) override {
    weight_.reset(backend, {options_.channels});
    bias_.reset(backend, {options_.channels});
    assign(backend, weight_.value, 1);
  }

  void list_parameters(ParameterList<B, T>& list) override {
    list.add("weight", weight_, Role::bias);
    list.add("bias", bias_, Role::bias);
  }

  In<B, T, 4> compute(In<B, T, 4> input, Pass<B>& pass) const override {
    auto const output = pass.template take<T>(input.shape());
    if (output.empty()) return output;
    pass.backend().for_each_team(
        {input.size() / options_.channels},
        NormaliseRows<T>{input.data(), weight_.value.data(), bias_.value.data(), output.data(),
                         options_.channels, static_cast<T>(options_.epsilon)});
    return output;
  }

  Options options_;
  Weights<B, T, 1> weight_;
  Weights<B, T, 1> bias_;
};

/// How PatchTokens cuts up an image.
struct PatchOptions {
  Index channels = 0;  ///< Of each token.
  Index patch = 14;    ///< The side of a patch, in pixels.
  Index grid = 37;     ///< The patches along a side that it has learnt positions for.

  void fields(auto&& visit) { visit("channels", channels, "patch", patch, "grid", grid); }
};

/// Turns colour images (n, height, width, 3), whose sides are multiples of the patch, into tokens.
/// The learnt positions are resized to the image's by bicubic interpolation. It has no backward
/// pass.
template <Backend B, Real T = float>
class PatchTokens final : public InferenceLayer<B, T> {
 public:
  using Options = PatchOptions;

  explicit PatchTokens(Options const& options)
      : options_(options),
        patches_(
            {.from = 3, .to = options.channels, .kernel = options.patch, .stride = options.patch}) {
    require_positive("PatchTokens", "grid", options.grid);
  }

  [[nodiscard]] std::string_view kind() const override { return "PatchTokens"; }
  [[nodiscard]] Blueprint blueprint() const override { return Blueprint::of(kind(), options_); }

  [[nodiscard]] Shape<4> output_shape(Shape<4> input) const override {
    require<ShapeError>(input[1] % options_.patch == 0 && input[2] % options_.patch == 0,
                        "PatchTokens: the sides of the input of shape ", input,
                        " must be multiples of ", options_.patch);
    Shape<4> const patches = patches_.output_shape(input);
    return {input[0], 1, 1 + patches[1] * patches[2], options_.channels};
  }

  [[nodiscard]] Index multiply_adds(Shape<4> input) const override {
    return patches_.multiply_adds(input);
  }

 private:
  void set_up(B& backend, Random random) override {
    patches_.initialise(backend, random.fork("patches"));
    class_token_.reset(backend, {1, 1, options_.channels});
    positions_.reset(backend, {1, 1 + options_.grid * options_.grid, options_.channels});
    fill_uniform(backend, positions_.value.view(), random.fork("positions"), 0.03);
  }

  void list_parameters(ParameterList<B, T>& list) override {
    list.add("patch_embed.proj", patches_.parameters());
    list.add("cls_token", class_token_, Role::bias);
    list.add("pos_embed", positions_, Role::bias);
  }

  [[nodiscard]] bool has_lasting_weights() const override { return true; }

  In<B, T, 4> compute(In<B, T, 4> input, Pass<B>& pass) const override {
    B& backend = pass.backend();
    Index const channels = options_.channels;
    auto const output = pass.template take<T>(output_shape(input.shape()));
    In<B, T, 4> const patches = patches_.forward(input, pass);
    Index const count = patches.extent(1) * patches.extent(2);
    auto const learnt = positions_.value.view();
    auto const resized = pass.template take<T>(count, channels);
    backend.for_each_team({count},
                          ResizeGrid<T>{learnt.data() + channels, resized.data(), options_.grid,
                                        patches.extent(1), patches.extent(2), channels});
    auto const tokens = output.reshaped(input.extent(0), 1 + count, channels);
    assign(backend, tokens.slice(1, 0, 1), class_token_.value + learnt.slice(1, 0, 1));
    assign(backend, tokens.slice(1, 1, count),
           patches.reshaped(input.extent(0), count, channels) + resized);
    return output;
  }

  Options options_;
  Conv2d<B, T> patches_;
  Weights<B, T, 3> class_token_;
  Weights<B, T, 3> positions_;
};

/// Adds to the tokens their self-attention, and then a perceptron with GELU. Each of the two comes
/// after a LayerNorm and has a scale for each channel, as in DINOv2. It has no backward pass.
template <Backend B, Real T = float>
class TransformerBlock final : public InferenceLayer<B, T> {
  using Features = In<B, T, 4>;

 public:
  struct Options {
    Index channels = 0;
    Index heads = 0;   ///< Of the attention. They divide the channels among them.
    Index hidden = 0;  ///< The channels within the perceptron.

    void fields(auto&& visit) { visit("channels", channels, "heads", heads, "hidden", hidden); }
  };

  explicit TransformerBlock(Options const& options)
      : options_(options),
        attention_(options.channels, 3 * options.channels, options.channels),
        perceptron_(options.channels, options.hidden, options.hidden) {
    require(options.heads > 0 && options.channels % options.heads == 0,
            "TransformerBlock: ", options.heads, " heads cannot divide ", options.channels,
            " channels");
  }

  [[nodiscard]] std::string_view kind() const override { return "TransformerBlock"; }
  [[nodiscard]] Blueprint blueprint() const override { return Blueprint::of(kind(), options_); }

  [[nodiscard]] Shape<4> output_shape(Shape<4> input) const override {
    return attention_.norm.output_shape(input);
  }

  [[nodiscard]] Index multiply_adds(Shape<4> input) const override {
    Index const tokens = input[1] * input[2];
    return 2 * tokens * options_.channels * (2 * options_.channels + options_.hidden + tokens);
  }

 private:
  /// x + scales · leave(f(enter(norm(x)))), where f takes `wide` channels to `inner` ones.
  struct Branch {
    Branch(Index channels, Index wide, Index inner)
        : norm({channels}), enter(channels, wide), leave(inner, channels) {}

    LayerNorm<B, T> norm;
    TokenLinear<B, T> enter;
    TokenLinear<B, T> leave;
    Weights<B, T, 1> scales;
  };

  void set_up(B& backend, Random random) override {
    for (Index i = 0; Branch* const branch : {&attention_, &perceptron_}) {
      branch->norm.initialise(backend, random);
      branch->enter.initialise(backend, random.fork(i++));
      branch->leave.initialise(backend, random.fork(i++));
      branch->scales.reset(backend, {options_.channels});
      assign(backend, branch->scales.value, 1);
    }
  }

  void list_parameters(ParameterList<B, T>& list) override {
    list.add("norm1", attention_.norm.parameters());
    list.add("attn.qkv", attention_.enter.parameters());
    list.add("attn.proj", attention_.leave.parameters());
    list.add("ls1.gamma", attention_.scales, Role::bias);
    list.add("norm2", perceptron_.norm.parameters());
    list.add("mlp.fc1", perceptron_.enter.parameters());
    list.add("mlp.fc2", perceptron_.leave.parameters());
    list.add("ls2.gamma", perceptron_.scales, Role::bias);
  }

  [[nodiscard]] bool has_lasting_weights() const override { return true; }

  Features compute(Features tokens, Pass<B>& pass) const override {
    tokens = add_branch(attention_, tokens, pass, [&](Features normal) {
      Features const projected = attention_.enter.apply(normal, pass);
      Features const mixed = attend(projected, pass);
      give_back(pass, projected);
      return mixed;
    });
    return add_branch(perceptron_, tokens, pass,
                      [&](Features normal) { return perceptron_.enter.with_gelu(normal, pass); });
  }

  /// Memory that is given back is used again while it is still in the cache.
  static Features add_branch(Branch const& branch, Features tokens, Pass<B>& pass,
                             auto const& enter) {
    Features const normal = branch.norm.forward(tokens, pass);
    Features const inner = enter(normal);
    give_back(pass, normal);
    Features const sum = branch.leave.add_to(tokens, branch.scales.value, inner, pass);
    give_back(pass, inner);
    return sum;
  }

  /// softmax(Q Kᵀ / √d) V for each head. Each token of `projected` holds its query, key and value.
  Features attend(Features projected, Pass<B>& pass) const {
    constexpr Index most_queries = 512;  // At a time, so that memory grows only as the tokens do.
    B& backend = pass.backend();
    Index const count = projected.extent(1) * projected.extent(2);
    Index const heads = options_.heads;
    Index const depth = options_.channels / heads;
    auto const output = pass.template take<T>(projected.shape().with(3, options_.channels));
    AttentionCall<T> const call{projected.extent(0), count,        heads, depth,
                                projected.data(),    output.data()};
    if constexpr (TunesAttention<B, T>) {
      if (backend.uses_fused_kernels()) {
        tuned_attention(backend, call);
        return output;
      }
    }
    for (Index n = 0; n < projected.extent(0); ++n) {
      auto const all = projected[n].reshaped(count, 3 * heads, depth).transposed(0, 1);
      auto const mixed = output[n].reshaped(count, heads, depth).transposed(0, 1);
      for (Index first = 0; first < count; first += most_queries) {
        Index const queries = std::min(most_queries, count - first);
        Workspace scratch(backend);
        auto const scores = scratch.template take<T>(heads, queries, count);
        matmul(backend, all.slice(0, 0, heads).slice(1, first, queries),
               all.slice(0, heads, heads).transposed(), scores, {.scale = call.scale()});
        backend.for_each_team({heads * queries}, SoftmaxRows<T>{scores.data(), count});
        matmul(backend, scores, all.slice(0, 2 * heads, heads), mixed.slice(1, first, queries));
      }
    }
    return output;
  }

  Options options_;
  Branch attention_;
  Branch perceptron_;
};

}  // namespace ccnn::detail
