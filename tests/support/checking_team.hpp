// A team that runs each phase's items one by one, in an order of the test's choosing. A kernel with
// a race gives different results in different orders.
#pragma once

#include <cstddef>
#include <numeric>
#include <vector>

#include "ccnn/core/random.hpp"
#include "ccnn/core/scalar.hpp"

namespace ccnn::testing {

enum class Order { forwards, backwards, shuffled };

class Scheduler {
 public:
  explicit Scheduler(Order order) : order_(order) {}

  /// Shuffling steps through the items with a random start and a random stride coprime to their
  /// count.
  void run(Index count, auto const& body) {
    if (count <= 0) return;
    items_ += count;
    Index item = order_ == Order::forwards ? 0 : count - 1;
    Index stride = order_ == Order::forwards ? 1 : count - 1;
    if (order_ == Order::shuffled) {
      item = Random().below(count, draws_++);
      stride = Random().below(count, draws_++);
      while (std::gcd(stride, count) != 1) ++stride;
    }
    for (Index done = 0; done < count; ++done) {
      body(item);
      item += stride;
      if (item >= count) item -= count;
    }
  }

  [[nodiscard]] Index items() const { return items_; }

 private:
  Order order_;
  Index items_ = 0;
  Index draws_ = 0;
};

class CheckingTeam {
 public:
  CheckingTeam(Index index, std::byte* shared, Scheduler& scheduler)
      : index_(index), shared_(shared), scheduler_(scheduler) {}

  [[nodiscard]] Index index() const { return index_; }
  [[nodiscard]] std::byte* shared() const { return shared_; }

  template <std::integral Count>
  void each(Count count, auto const& body) {
    scheduler_.run(count, [&](Index i) { body(static_cast<Count>(i)); });
  }

  void each(int rows, int columns, auto const& body) {
    each(rows * columns, [&](int i) { body(i / columns, i % columns); });
  }

  static void once(auto const& body) { body(); }

  /// Pairwise, as a block adds.
  auto sum(auto count, auto const& term) {
    auto terms = evaluate(count, term);
    for (std::size_t gap = 1; gap < terms.size(); gap *= 2) {
      for (std::size_t i = 0; i + gap < terms.size(); i += 2 * gap) terms[i] += terms[i + gap];
    }
    return terms[0];
  }

  auto max(auto count, auto const& term) {
    decltype(term(count)) largest{};
    for (auto const value : evaluate(count, term)) largest = detail::larger(largest, value);
    return largest;
  }

  template <class T>
  static T read(T const* pointer) {
    return *pointer;
  }

 private:
  /// The terms, and a zero.
  template <std::integral Count>
  auto evaluate(Count count, auto const& term) {
    std::vector<decltype(term(count))> terms(static_cast<std::size_t>(count) + 1);
    each(count, [&](Count i) { terms[static_cast<std::size_t>(i)] = term(i); });
    return terms;
  }

  Index index_;
  std::byte* shared_;
  Scheduler& scheduler_;
};

}  // namespace ccnn::testing
