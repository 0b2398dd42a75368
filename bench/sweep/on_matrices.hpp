// Times a function of Eigen matrices. Copying from and to the arrays is not timed.
#pragma once

#include <Eigen/Core>
#include <concepts>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "work.hpp"

namespace sweep {

template <class T>
using Matrix = Eigen::MatrixX<T>;
template <class T>
using Vector = Eigen::VectorX<T>;

template <class T>
class OnMatrices {
  using One = Matrix<T> const&;
  using Batch = std::vector<Matrix<T>>;

 public:
  explicit OnMatrices(Work& work)
      : work_(work),
        a_(read(work.inputs[0])),
        b_(read(work.inputs[1])),
        c_(read(work.inputs[2])),
        d_(read(work.inputs[3])) {}

  /// Times the function if the work names it. It takes one matrix of each input, or a whole batch.
  template <class Function>
  void offer(std::string_view name, Function const& function) {
    if (name != work_.function) return;
    auto const call = [&](std::size_t n) {
      if constexpr (std::invocable<Function, One, One, One, One>) {
        return function(a_[n], b_[n], c_[n], d_[n]);
      } else if constexpr (std::invocable<Function, One, One, One>) {
        return function(a_[n], b_[n], c_[n]);
      } else if constexpr (std::invocable<Function, One, One>) {
        return function(a_[n], b_[n]);
      } else if constexpr (std::invocable<Function, One>) {
        return function(a_[n]);
      } else {
        return function(a_);
      }
    };
    std::vector<decltype(call(0))> results(static_cast<std::size_t>(work_.results[0].count));
    time_steps(work_, [&] {
      for (std::size_t n = 0; n < results.size(); ++n) results[n] = call(n);
    });
    for (Index n = 0; auto const& result : results) write(result, work_.results, n++);
  }

  /// The same for a function of the first two inputs' whole batches, with one result for them all.
  template <class Function>
  void offer_for_all(std::string_view name, Function const& function) {
    if (name != work_.function) return;
    decltype(function(a_, b_)) result;
    time_steps(work_, [&] { result = function(a_, b_); });
    if constexpr (std::same_as<decltype(result), Batch>) {
      for (Index n = 0; One matrix : result) write(matrix, work_.results, n++);
    } else {
      Array const& to = work_.results[0];
      at({to.data, 1, result.rows(), result.cols()}, 0) = result;
    }
  }

 private:
  static auto at(Array const& array, Index n) {
    return Eigen::Map<Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>>(
        static_cast<T*>(array.data) + n * array.rows * array.columns, array.rows, array.columns);
  }

  static Batch read(Array const& array) {
    Batch batch;
    batch.reserve(static_cast<std::size_t>(array.count));
    for (Index n = 0; n < array.count; ++n) batch.emplace_back(at(array, n));
    return batch;
  }

  static void write(T number, Array const* to, Index n) { at(*to, n)(0, 0) = number; }
  static void write(One matrix, Array const* to, Index n) { at(*to, n) = matrix; }
  static void write(std::pair<Matrix<T>, Vector<T>> const& two, Array const* to, Index n) {
    write(two.first, to, n);
    write(two.second, to + 1, n);
  }
  static void write(std::tuple<Matrix<T>, Vector<T>, Matrix<T>> const& three, Array const* to,
                    Index n) {
    std::apply([&](auto const&... parts) { (write(parts, to++, n), ...); }, three);
  }

  Work& work_;
  Batch a_;
  Batch b_;
  Batch c_;
  Batch d_;
};

}  // namespace sweep
