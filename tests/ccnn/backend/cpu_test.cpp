// The kernels that Cpu has for sizes which are too large for the other backends' suites.
#include "ccnn/backend/cpu/cpu.hpp"

#include "ccnn/nn/detail/transformer.hpp"
#include "ccnn/nn/prepared_layer.hpp"
#include "support/backend_under_test.hpp"
#include "support/layer_checks.hpp"

namespace ccnn::testing {
namespace {

#if defined(__aarch64__)
constexpr double batch_rounding = 1e-7;  // There g++ fuses some samples' multiply-adds otherwise.
#else
constexpr double batch_rounding = 0;
#endif

/// Also, a sample has the same bits alone, on one thread and with kept filters, as in its batch.
template <class T>
void check_against_generic(auto const& make_layer, Shape<4> shape) {
  Cpu tuned = make_backend();
  Cpu generic({.fused_kernels = false});
  auto layer = make_layer();
  layer.initialise(tuned, 1);
  for (auto const& parameter : layer.parameters()) {
    if (parameter.role == Role::bias)
      fill_uniform(tuned, parameter.value, Random(2).fork(parameter.name), 1);
  }
  auto const input = normal<T>(shape, 3);
  auto const output = infer(tuned, layer, input);
  CHECK(difference(output, infer(generic, layer, input)) < tolerance<T>);

  Cpu alone({.threads = 1});
  PreparedLayer<Cpu, T> const prepared(std::move(layer));
  auto pass = inference_pass(alone, 1);
  CHECK(difference(prepared.forward(input.view().slice(0, 1, 1), pass),
                   output.view().slice(0, 1, 1)) <= batch_rounding);
}

TEST_CASE_TEMPLATE("Strassen's convolution matches the generic one", T, float, double) {
  for (ConvOptions const options :
       {ConvOptions{.from = 256, .to = 512, .kernel = 1},
        ConvOptions{.from = 768, .to = 256, .kernel = 1, .relu = true}}) {
    REQUIRE(detail::Strassen<T>::suits({3, 45, int(options.from), int(options.to), 1}));
    check_against_generic<T>([&] { return Conv2d<Cpu, T>(options); }, {2, 3, 45, options.from});
  }
}

TEST_CASE("a transformer's block matches the generic one, whatever its tokens and heads") {
  using Block = detail::TransformerBlock<Cpu>;
  check_against_generic<float>([] { return Block({.channels = 256, .heads = 4, .hidden = 768}); },
                               {2, 1, 145, 256});
  for (Index const tokens : {1, 50}) {
    for (Index const heads : {1, 10}) {
      check_against_generic<float>(
          [&] { return Block({.channels = 70, .heads = heads, .hidden = 9}); }, {2, 1, tokens, 70});
    }
  }
}

TEST_CASE_TEMPLATE("a product in several parts matches the reference", T, float, double) {
  Cpu backend({.threads = 1});
  Reference host;
  auto const a = normal<T>(Shape{390, 260}, 1);
  auto const turned = converted<T>(a.view().transposed());
  auto const b = normal<T>(Shape{260, 259}, 2);
  auto expected = normal<T>(Shape{390, 259}, 3);
  matmul(host, a, b, expected.view(), {.scale = 2, .accumulate = true});
  for (View<T const, 2> const left : {a.view(), turned.view().transposed()}) {
    auto c = normal<T>(expected.shape(), 3);
    matmul(backend, left, b, c.view(), {.scale = 2, .accumulate = true});
    CHECK(difference(c, expected) < tolerance<T>);
  }
}

}  // namespace
}  // namespace ccnn::testing
