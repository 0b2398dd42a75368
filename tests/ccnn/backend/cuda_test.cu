// What only a real GPU can show.
#include "ccnn/backend/cuda/cuda.cuh"
#include "support/helpers.hpp"

namespace ccnn::testing {
namespace {

TEST_CASE("the backend works on a user's stream and pointers") {
  cudaStream_t stream = nullptr;
  float* memory = nullptr;
  REQUIRE(cudaStreamCreate(&stream) == cudaSuccess);
  REQUIRE(cudaMalloc(&memory, 8 * sizeof(float)) == cudaSuccess);
  {
    Cuda backend({.stream = stream});
    View<float, 2, Device> const factor(memory, {2, 2});
    assign(backend, factor, 3);
    matmul(backend, factor, factor, View<float, 2, Device>(memory + 4, {2, 2}));
    float last = 0;
    CHECK(cudaMemcpyAsync(&last, memory + 7, sizeof last, cudaMemcpyDeviceToHost, stream) ==
          cudaSuccess);
    CHECK(cudaStreamSynchronize(stream) == cudaSuccess);
    CHECK(last == 18);
    check_mentions(message_of([&] { return factor(0, 0); }), {"device memory"});
  }
  CHECK(cudaFree(memory) == cudaSuccess);
  CHECK(cudaStreamDestroy(stream) == cudaSuccess);
}

TEST_CASE("running out of device memory names the size, and the backend lives on" *
          doctest::test_suite("errors")) {
  Cuda backend;
  check_mentions(
      message_of<BackendError>([&] { return TensorOn<Cuda, float, 1>(backend, {Index{1} << 40}); }),
      {"out of device memory", "4398046511104 bytes"});
  auto const small = zeros<float>(backend, Shape{4});
  CHECK(total(backend, small + 1) == 4);
  check_mentions(message_of<BackendError>([] { return Cuda({.device = 4096}); }),
                 {"no device 4096"});
}

TEST_CASE(
    "both cuSOLVER routes give NaN values for a matrix that holds NaN, and spare the others") {
  for (bool const jacobi : {false, true}) {
    for (Index const side : {4, 40}) {
      CAPTURE(jacobi);
      CAPTURE(side);
      Cuda backend({.jacobi_eigensolver = jacobi});
      Tensor<float, 3> matrices({2, side, side});
      for (Index i = 0; i < side; ++i)
        matrices(0, i, i) = matrices(1, i, i) = static_cast<float>(i);
      matrices(1, side - 1, side - 1) = matrices(1, 1, 0) = NAN;
      auto const there = upload(backend, matrices);
      TensorOn<Cuda, float, 2> values(backend, {2, 1});
      TensorOn<Cuda, float, 3> vectors(backend, {2, side, 1});
      top_eigenpairs(backend, there, values.view(), vectors.view());
      auto const found = download(backend, values);
      CHECK(found(0, 0) == doctest::Approx(static_cast<double>(side - 1)));
      CHECK(std::isnan(found(1, 0)));
    }
  }
}

}  // namespace
}  // namespace ccnn::testing
