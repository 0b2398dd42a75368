// A std::vector or another range of Eigen matrices as an argument.
#pragma once

#include <deque>
#include <iterator>

#include "ccnn/backend/cpu/detail/thread_backends.hpp"
#include "grassmann/svd/detail/matrix_errors.hpp"

namespace grassmann::detail::inline CCNN_ISA {

template <class Range>
using IteratorOf = decltype(std::begin(std::declval<Range&>()));
template <class Range>
using ItemOf = std::remove_cvref_t<decltype(*std::declval<IteratorOf<Range>&>())>;

template <class Range>
concept RangeOfMatrices = requires(ItemOf<Range> const& item) { item.derived().rows(); };

template <class... Ranges>
using ScalarInRange = ScalarOf<ItemOf<Ranges>...>;
template <class... Ranges>
using MatrixIn = MatrixOf<ItemOf<Ranges>...>;

/// The matrices of a range, which is read once: where they lie if they stay there, and otherwise
/// evaluated.
template <Real T>
class Arguments {
 public:
  template <class Range>
  Arguments(std::string_view operation, std::string_view name, Range& range) {
    using Iterator = IteratorOf<Range>;
    for (auto const& item : range) {
      if constexpr (std::forward_iterator<Iterator> &&
                    std::is_lvalue_reference_v<std::iter_reference_t<Iterator>> &&
                    lies_in_memory<ItemOf<Range>> &&
                    std::same_as<typename ItemOf<Range>::Scalar, T>) {
        views_.push_back(ccnn::view_of(item));
      } else {
        views_.push_back(ccnn::view_of(copies_.emplace_back(evaluated<T>(item))));
      }
    }
    require<ShapeError>(!views_.empty(), operation, ": the range ", name, " is empty");
  }
  Arguments(Arguments const&) = delete;
  Arguments& operator=(Arguments const&) = delete;

  [[nodiscard]] Index count() const { return std::ssize(views_); }
  View<T const, 2> const& operator[](Index n) const { return views_.data()[n]; }

 private:
  std::deque<Eigen::MatrixX<T>> copies_;
  std::vector<View<T const, 2>> views_;
};

/// Calls body(matrices, begin, end, all the results) on runs that cover the range, on all cores.
template <class Result, class Range>
std::vector<Result> over_matrices(std::string_view operation, Range& range, auto const& body) {
  Arguments<ScalarInRange<Range>> const matrices(operation, "of matrices", range);
  std::vector<Result> results(static_cast<std::size_t>(matrices.count()));
  on_thread_backends(ThreadBackend(Cores::all).get(), matrices.count(),
                     [&](ccnn::Cpu& /*own*/, Index begin, Index end) {
                       body(matrices, begin, end, results.data());
                     });
  return results;
}

/// The results of function(subject, matrix).
template <class Range>
auto for_each_matrix(std::string_view operation, Range& range, auto const& function) {
  using Result = decltype(function(Subject{}, View<ScalarInRange<Range> const, 2>()));
  return over_matrices<Result>(operation, range,
                               [&](auto const& matrices, Index begin, Index end, Result* results) {
                                 for (Index n = begin; n < end; ++n)
                                   results[n] = function(Subject{operation, n}, matrices[n]);
                               });
}

}  // namespace grassmann::detail::inline CCNN_ISA
