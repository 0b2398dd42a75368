// Runs the suites if there is a GPU. Otherwise it exits with the status that CTest shows as
// skipped.
#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <iostream>

#include "ccnn/backend/cuda/detail/context.cuh"

int main(int argc, char** argv) {
  constexpr int skipped = 77;
  try {
    ccnn::detail::choose_device({});
  } catch (ccnn::BackendError const& error) {
    std::cout << "skipped: " << error.what() << '\n';
    return skipped;
  }
  return doctest::Context(argc, argv).run();
}
