#include <ccnn/recipes/conditional.hpp>
#include <ccnn/recipes/verification.hpp>
#include <cstdio>

int main() {
  ccnn::Cpu backend;
  ccnn::ConditionalOptions const options{.pairs = true, .training = {.steps = 20, .batch = 16}};
  auto const format = ccnn::image_format(options);
  auto const list = ccnn::read_pairs("pairs.csv");
  auto const faces =
      ccnn::read_images(list.paths, ccnn::Selection::all(std::ssize(list.paths)), format);
  auto const result =
      ccnn::cross_validate(list, faces, {.folds = 2}, [&](int /*fold*/, auto const& data) {
        return ccnn::train_conditional(backend, data, format, options).result();
      });
  std::printf("accuracy %.3f\n", result.accuracy.mean);
}
