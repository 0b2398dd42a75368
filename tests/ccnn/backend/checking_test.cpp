// The checking backend must itself catch the mistakes that it exists for.
#include "ccnn/backend/cuda/detail/shared_library.hpp"
#include "support/checking_backend.hpp"
#include "support/helpers.hpp"

namespace ccnn::testing {
namespace {

/// Each worker writes its slot and reads its neighbour's.
struct ReadNeighbour {
  static constexpr int count = 8;
  float* output;
  bool with_barrier;

  void operator()(auto& team) const {
    auto* const slots = reinterpret_cast<float*>(team.shared());
    auto const write = [&](int i) { slots[i] = static_cast<float>(i); };
    auto const read = [&](int i) { output[i] = slots[(i + 1) % count]; };
    team.each(count, [&](int i) { slots[i] = 0; });
    team.each(count, [&](int i) {
      write(i);
      if (!with_barrier) read(i);
    });
    if (with_barrier) team.each(count, read);
  }
};

Tensor<float, 1> read_neighbours(Order order, bool with_barrier) {
  Checking backend({.order = order});
  TensorOn<Checking, float, 1> output(backend, {ReadNeighbour::count});
  backend.for_each_team({1, 32, ReadNeighbour::count * sizeof(float)},
                        ReadNeighbour{output.data(), with_barrier});
  return download(backend, output);
}

TEST_CASE("a missing barrier changes the result with the order") {
  for (Order const order : {Order::backwards, Order::shuffled}) {
    CHECK(difference(read_neighbours(order, true), read_neighbours(Order::forwards, true)) == 0);
    CHECK(difference(read_neighbours(order, false), read_neighbours(Order::forwards, false)) > 0);
  }
}

struct CopyFromShared {
  float* output;
  void operator()(auto& team) const {
    team.once([&] { *output = *reinterpret_cast<float*>(team.shared()); });
  }
};

TEST_CASE("unwritten memory reads as NaN") {
  Checking backend;
  TensorOn<Checking, double, 1> const unwritten(backend, {3});
  CHECK(std::isnan(total(backend, unwritten)));
  Workspace scratch(backend);
  CHECK(std::isnan(total(backend, scratch.take<float>(3))));

  auto written = zeros<float>(backend, Shape{1});
  backend.for_each_team({1, 32, sizeof(float)}, CopyFromShared{written.data()});
  CHECK(std::isnan(total(backend, written)));
}

TEST_CASE("the host cannot touch device memory, nor the vendor host memory") {
  Checking backend;
  auto tensor = zeros<float>(backend, Shape{2, 2});
  check_mentions(message_of([&] { return tensor.view()(0, 0); }), {"device memory"});

  float on_host[4]{};
  Out<Checking, float, 2> const mislabelled(on_host, {2, 2});
  check_mentions(message_of([&] { matmul(backend, mislabelled, mislabelled, tensor.view()); }),
                 {"outside device memory"});
  check_mentions(message_of([&] { backend.download(tensor.data(), on_host, sizeof on_host); }),
                 {"direction"});
}

TEST_CASE("a device's limits are enforced") {
  Checking backend({.shared_memory = 1024, .device_memory = 1000});
  check_mentions(
      message_of<BackendError>([&] { backend.for_each_team({1, 32, 1025}, CopyFromShared{}); }),
      {"1025", "1024"});
  check_mentions(message_of<BackendError>(
                     [&] { backend.for_each_team({Index{1} << 31, 32, 0}, CopyFromShared{}); }),
                 {"2147483648"});
  check_mentions(message_of<BackendError>([&] { return zeros<float>(backend, Shape{1000}); }),
                 {"4000 bytes"});
}

TEST_CASE("zeros and NaN never reach the eigensolver, and a failure in its info becomes NaN") {
  Checking backend({.failing_matrix = 3});
  auto const matrices = upload(backend, filled<float>(Shape{4, 1, 1}, {3, 0, NAN, 5}));
  TensorOn<Checking, float, 2> values(backend, {4, 1});
  TensorOn<Checking, float, 3> vectors(backend, {4, 1, 1});
  top_eigenpairs(backend, matrices, values.view(), vectors.view());
  auto const found = download(backend, values);
  CHECK(found(0, 0) == 3);
  CHECK(found(1, 0) == 0);
  CHECK(std::isnan(found(2, 0)));
  CHECK(std::isnan(found(3, 0)));
}

TEST_CASE("the eigensolver's chunks are sized by the work area that it asks for") {
  Checking backend({.eigen_work = Index{300} << 20, .only_counts = true});
  auto const matrices = zeros<float>(backend, Shape{10, 2, 2});
  auto values = zeros<float>(backend, Shape{10, 1});
  auto vectors = zeros<float>(backend, Shape{10, 2, 1});
  top_eigenpairs(backend, matrices, values.view(), vectors.view());
  Counts const counts = backend.vendor().take_counts();
  CHECK(counts.solves == 4);
  CHECK(counts.peak_bytes < Index{1} << 30);
}

TEST_CASE("release_memory() frees what is kept for the next step, and nothing in use") {
  Checking backend({.recycle_workspace = true});
  Workspace alive(backend);
  auto const kept = alive.take<float>(64);
  assign(backend, kept, 2);
  Index const before = backend.vendor().held_bytes();
  CHECK(download(backend, kept + 1)(0) == 3);
  CHECK(backend.vendor().held_bytes() > before);
  backend.release_memory();
  CHECK(backend.vendor().held_bytes() == before);
  CHECK(total(backend, kept) == 128);
}

TEST_CASE("a vendor's library is found by name, and one that is missing or too old is named") {
  detail::SharedLibrary const maths("m", 6);
  CHECK(maths.find<double(double)>("cbrt")(8) == 2);
  check_mentions(message_of<BackendError>([&] { return maths.find<void()>("cublasSgemm_v2"); }),
                 {"libm.so.6", "cublasSgemm_v2", "older"});
  check_mentions(message_of<BackendError>([] { return detail::SharedLibrary("cublas", 0); }),
                 {"libcublas.so.0", "LD_LIBRARY_PATH"});
}

}  // namespace
}  // namespace ccnn::testing
