#include <thread>

#include "ccnn/backend/cpu/detail/thread_backends.hpp"
#include "support/helpers.hpp"

namespace ccnn::testing {
namespace {

TEST_CASE("threads rest for ever longer while they lose time, but not for a rare loss") {
  detail::Contention contention;
  double time = 0;
  auto const rest_after = [&](double took, double alone) {
    contention.record(time, time + took, alone);
    double const start = time += took;
    while (!contention.allows_threads(time)) time += 0.001;
    return time - start;
  };
  CHECK(rest_after(1e-4, 1e-5) == 0);
  double const first = rest_after(0.005, 0.001);
  CHECK(first > 0.004);
  CHECK(rest_after(0.005, 0.001) > 2 * first);
  for (int i = 0; i < 20; ++i) CHECK(rest_after(0.005, 0.001) < 1.01);
  CHECK(rest_after(0.1, 0.2) == 0);
  CHECK(rest_after(0.005, 0.001) == 0);
  CHECK(rest_after(0.025, 0.001) < 0.1);
}

TEST_CASE("the cut of a range stays the same while the threads rest") {
  Cpu const backend({.threads = 2});
  auto const cut = [&] {
    std::vector<Index> ends(2);
    backend.in_parallel(7, [&](Index /*begin*/, Index end, int part) {
      if (part == 1) std::this_thread::sleep_for(std::chrono::milliseconds(5));
      ends.data()[part] = end;
    });
    return ends;
  };
  auto const first = cut();
  for (int i = 0; i < 3; ++i) CHECK(cut() == first);
}

TEST_CASE("an exception leaves a parallel loop, and it is the first range's") {
  for (int const threads : {1, 3}) {
    Cpu const backend({.threads = threads});
    auto const fail_from_item_two = [](Index begin, Index end, int /*part*/) {
      for (Index i = begin; i < end; ++i) detail::require(i < 2, "item ", i, '.');
    };
    check_mentions(message_of([&] { backend.in_parallel(6, fail_from_item_two); }), {"item 2."});
  }
}

TEST_CASE("the threads' backends take each item once, and pass on the earliest failure") {
  Cpu backend({.threads = 3});
  for (Index const count : {1, 2, 3, 7, 100}) {
    std::vector<int> visits(static_cast<std::size_t>(count));
    auto const visit_and_fail = [&](Cpu& /*own*/, Index begin, Index end) {
      for (Index i = begin; i < end; ++i) ++visits.data()[i];
      detail::fail("from ", begin, '.');
    };
    check_mentions(message_of([&] { detail::on_thread_backends(backend, count, visit_and_fail); }),
                   {"from 0."});
    CHECK(std::count(visits.begin(), visits.end(), 1) == count);
  }
}

}  // namespace
}  // namespace ccnn::testing
