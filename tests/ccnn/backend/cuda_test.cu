// What only a real GPU can show.
#include "ccnn/backend/cuda/cuda.cuh"
#include "ccnn/nn/detail/convolution.hpp"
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

TEST_CASE("a Thrust vector is viewed in place") {
  Cuda backend({.stream = cudaStreamLegacy});
  thrust::device_vector<float> vector(6, 2);
  assign(backend, view_of(vector).reshaped(2, 3)[1], 5);
  CHECK(total(backend, view_of(std::as_const(vector))) == 21);
  CHECK(float{vector[5]} == 5);
}

TEST_CASE("release_memory() gives the driver its memory back" * doctest::test_suite("large")) {
  auto const free_bytes = [] {
    std::size_t free = 0;
    std::size_t all = 0;
    REQUIRE(cudaMemGetInfo(&free, &all) == cudaSuccess);
    return static_cast<Index>(free);
  };
  constexpr Index bytes = Index{1} << 29;
  Cuda backend;
  static_cast<void>(Workspace(backend).take<std::byte>(bytes));
  backend.synchronise();
  Index const before = free_bytes();
  backend.release_memory();
  CHECK(free_bytes() - before >= bytes);
}

TEST_CASE("the caller's current device is as it was, where there are two") {
  int count = 0;
  REQUIRE(cudaGetDeviceCount(&count) == cudaSuccess);
  auto const current = [] {
    int device = -1;
    cudaGetDevice(&device);
    return device;
  };
  {
    Cuda backend({.device = count - 1});
    auto const ones = upload(backend, filled<float>(Shape{1, 2, 2}, {1, 1, 1, 1}));
    auto values = zeros<float>(backend, Shape{1, 1});
    auto vectors = zeros<float>(backend, Shape{1, 2, 1});
    top_eigenpairs(backend, ones, values.view(), vectors.view());
    CHECK(total(backend, values) == doctest::Approx(2));
    CHECK(current() == 0);
  }
  CHECK(current() == 0);
}

TEST_CASE("TF32 rounds convolutions, and no other product") {
  auto const images = normal<float>(Shape{2, 16, 16, 64}, 1);
  auto const filters = normal<float>(Shape{64, 1, 1, 64}, 2);
  auto const run = [&](bool tf32, bool as_convolution) {
    Cuda backend({.tf32 = tf32});
    auto const input = upload(backend, images);
    auto const weight = upload(backend, filters);
    auto const bias = zeros<float>(backend, Shape{64});
    auto output = zeros<float>(backend, images.shape());
    auto const g = detail::conv_geometry("conv2d", images.shape(), filters.shape(), 1, 0);
    detail::conv2d(backend, g, input, weight, bias, output.view());
    if (!as_convolution) {
      matmul(backend, input.view().reshaped(512, 64), weight.view().rows().transposed(),
             output.view().reshaped(512, 64));
    }
    return download(backend, output);
  };
  auto const exact = run(false, true);
  CHECK(difference(run(true, false), exact) < tolerance<float>);
  CHECK(difference(run(true, true), exact) < 2e-3);
  int major = 0;
  cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0);
  if (major >= 8) CHECK(difference(run(true, true), exact) > tolerance<float>);
}

}  // namespace
}  // namespace ccnn::testing
