// Writes a layer, checks its gradients, and saves and loads a network that has it.
//
// The layer is a gate, y = x · σ(s · w · x), with a fixed sharpness s and a learnt weight w. It is
// written over expressions, so it runs on every backend, and in float and in double.
#include <ccnn/ccnn.hpp>
#include <ccnn/io/model_file.hpp>
#include <cstdio>

namespace {

/// Options list their members once, which is all that a model file needs to keep them.
struct SwishOptions {
  double sharpness = 1;
  void fields(auto&& visit) { visit("sharpness", sharpness); }
};

template <ccnn::Backend B, class T = float>
class Swish final : public ccnn::Layer<B, T> {
  using Features = ccnn::In<B, T, 4>;  // A read-only view: (n, height, width, channels).

 public:
  using Options = SwishOptions;
  explicit Swish(Options const& options) : options_(options) {}

  std::string_view kind() const override { return "Swish"; }
  ccnn::Blueprint blueprint() const override { return ccnn::Blueprint::of(kind(), options_); }
  ccnn::Shape<4> output_shape(ccnn::Shape<4> input) const override { return input; }

 private:
  // A layer holds only its parameters. These two allocate them, and name them for optimisers and
  // for files.
  void set_up(B& backend, ccnn::Random /*random*/) override {
    weight_.reset(backend, {1});
    ccnn::assign(backend, weight_.value, 1);
  }
  void list_parameters(ccnn::ParameterList<B, T>& list) override { list.add("weight", weight_); }

  // All other memory comes from the pass, and lives as long as that.
  Features compute(Features x, ccnn::Pass<B>& pass) const override {
    auto const gate = pass.template take<T>(x.shape());
    auto const y = pass.template take<T>(x.shape());
    ccnn::assign(pass.backend(), gate, 1 / (1 + exp(-options_.sharpness * weight_.value * x)));
    ccnn::assign(pass.backend(), y, x * gate);
    pass.save(gate);  // For each save() here, differentiate() has one restore(), in reverse order.
    return y;
  }

  // It is given the input, the output and dLoss/dOutput. It adds to the parameters' gradients, and
  // returns dLoss/dInput.
  Features differentiate(ccnn::Backward<B, T> const& call, ccnn::Pass<B>& pass) override {
    auto const gate = pass.template restore<Features>();
    auto const of_product = pass.template take<T>(call.input.shape());  // dLoss/d(w · x)
    ccnn::assign(pass.backend(), of_product,
                 options_.sharpness * call.gradient * call.output * (1 - gate));
    ccnn::assign(pass.backend(), weight_.gradient,
                 weight_.gradient + sum<0>(of_product.flat() * call.input.flat()));
    auto const of_input = pass.template take<T>(call.input.shape());
    ccnn::assign(pass.backend(), of_input, call.gradient * gate + weight_.value * of_product);
    return of_input;
  }

  Options options_;
  ccnn::Weights<B, T, 1> weight_;
};

}  // namespace

int main() try {
  using B = ccnn::Reference;  // Plain loops: slow, and quick to compile.
  B backend;

  // Finite differences need double.
  Swish<B, double> layer({.sharpness = 2});
  layer.initialise(backend, 0);
  ccnn::Tensor<double, 4> input({2, 3, 3, 4});
  ccnn::fill_normal(backend, input.view(), ccnn::Random(1));
  bool const is_right = ccnn::check_gradients(backend, layer, input).passed;
  std::printf("gradients %s\n", is_right ? "agree" : "differ");

  // It goes into a network like any other layer.
  ccnn::Sequential<B> net;
  net.add("swish", Swish<B>({.sharpness = 2}));
  net.add("logits", ccnn::Linear<B>({.from = 16, .to = 2}));
  net.initialise(backend, 0);
  ccnn::save_model("swish.safetensors", backend, net, {{"cat", "dog"}, {.size = 4}});

  // To load it, a factory must know each kind of layer in the file. grassmann::all_layers<B>()
  // gives one that knows all the library's, to add yours to.
  ccnn::LayerFactory<B> factory;
  factory.add<ccnn::Sequential<B>>("Sequential");
  factory.add<ccnn::Linear<B>>("Linear");
  factory.add<Swish<B>>("Swish");
  auto const loaded = ccnn::ModelFile("swish.safetensors").build(backend, factory);
  std::printf("sharpness %g\n", loaded->blueprint().parts[0].options.at("sharpness"));
  return is_right ? 0 : 1;
} catch (std::exception const& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
