#include <ccnn/ccnn.hpp>

/// Multiplies its input by one learnt number.
template <ccnn::Backend B, class T = float>
class Gain final : public ccnn::Layer<B, T> {
  using Features = ccnn::In<B, T, 4>;

 public:
  std::string_view kind() const override { return "Gain"; }
  ccnn::Shape<4> output_shape(ccnn::Shape<4> input) const override { return input; }

 private:
  void set_up(B& backend, ccnn::Random random) override {
    gain_.reset(backend, {1});
    ccnn::fill_normal(backend, gain_.value.view(), random);
  }
  void list_parameters(ccnn::ParameterList<B, T>& list) override { list.add("gain", gain_); }

  Features compute(Features input, ccnn::Pass<B>& pass) const override {
    auto const output = pass.template take<T>(input.shape());
    ccnn::assign(pass.backend(), output, gain_.value * input);
    return output;
  }
  Features differentiate(ccnn::Backward<B, T> const& call, ccnn::Pass<B>& pass) override {
    auto const products = call.input.flat() * call.gradient.flat();
    ccnn::assign(pass.backend(), gain_.gradient, gain_.gradient + sum<0>(products));
    auto const gradient = pass.template take<T>(call.input.shape());
    ccnn::assign(pass.backend(), gradient, gain_.value * call.gradient);
    return gradient;
  }

  ccnn::Weights<B, T, 1> gain_;
};

int main() {
  ccnn::Reference backend;
  Gain<ccnn::Reference, double> layer;
  layer.initialise(backend, 0);
  ccnn::Tensor<double, 4> input({2, 3, 3, 4});
  ccnn::fill_normal(backend, input.view(), ccnn::Random(1));
  std::puts(ccnn::check_gradients(backend, layer, input).passed ? "passed" : "failed");
}
