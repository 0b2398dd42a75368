#include <ccnn/ccnn.hpp>

/// Replaces one primitive, and takes the others from Reference.
struct Counting : ccnn::Reference {
  static constexpr std::string_view name = "counting";
  long multiply_adds = 0;

  template <class T>
  void matmul(ccnn::View<T const, 3> a, ccnn::View<T const, 3> b, ccnn::View<T, 3> c,
              ccnn::Product product) {
    multiply_adds += c.size() * a.extent(2);
    Reference::matmul(a, b, c, product);
  }
};
static_assert(ccnn::Backend<Counting>);

int main() {
  Counting backend;
  ccnn::Linear<Counting> layer({.from = 3, .to = 5});
  layer.initialise(backend, 0);
  ccnn::Tensor<float, 4> const input({2, 1, 1, 3});
  auto pass = ccnn::inference_pass(backend, 2);
  layer.forward(input, pass);
  std::printf("%ld\n", backend.multiply_adds);  // 30
}
