// Compiler errors in words, for arrays that do not fit a batched function. The function gets one
// more overload, which is viable only for such arrays and does nothing but fail a static_assert.
#pragma once

#include "ccnn/backend/concept.hpp"

namespace ccnn::detail {

/// What an argument is. Other types than these are never judged, so a user's overloads keep them.
template <class Argument>
struct ArrayFacts {};

template <class T, int Rank, class Space>
struct ArrayFacts<View<T, Rank, Space>> {
  using Element = T;
  static constexpr int axes = Rank;
  static constexpr bool is_tensor = false;
};

template <class T, int Rank, class Space>
struct ArrayFacts<Tensor<T, Rank, Space>> : ArrayFacts<View<T, Rank, Space>> {
  static constexpr bool is_tensor = true;
};

/// The axes of an argument that is no array but names the scalar type, such as a decomposition.
inline constexpr int names_scalar = 0;

template <class Argument>
concept Judged = requires { typename ArrayFacts<Argument>::Element; };

template <Judged Argument>
using ScalarIn = std::remove_const_t<typename ArrayFacts<Argument>::Element>;

enum class Misfit { none, not_real, mixed, axes, const_output, tensor_output };

/// The first fault of a call. A function deduces its scalar type from the output, which therefore
/// cannot be a tensor, unless another argument names the type.
template <class Output, class... Inputs>
constexpr Misfit first_misfit(bool axes_fit) {
  if (!(Real<ScalarIn<Output>> && ... && Real<ScalarIn<Inputs>>)) return Misfit::not_real;
  if (!(std::same_as<ScalarIn<Output>, ScalarIn<Inputs>> && ...)) return Misfit::mixed;
  if (!axes_fit) return Misfit::axes;
  if (std::is_const_v<typename ArrayFacts<Output>::Element>) return Misfit::const_output;
  bool const is_named = ((ArrayFacts<Inputs>::axes == names_scalar) || ...);
  return ArrayFacts<Output>::is_tensor && !is_named ? Misfit::tensor_output : Misfit::none;
}

/// The axes of a function's one to three arrays. The last is its output.
template <int... Counts>
struct Axes {
  template <class... Arrays>
  static constexpr bool fit = ((ArrayFacts<Arrays>::axes == Counts) && ...);

  template <class X, class Y, class Z>
  static constexpr Misfit judge() {
    constexpr auto arrays = sizeof...(Counts);
    if constexpr (arrays == 1 && Judged<X>) {
      return first_misfit<X>(fit<X>);
    } else if constexpr (arrays == 2 && Judged<X> && Judged<Y>) {
      return first_misfit<Y, X>(fit<X, Y>);
    } else if constexpr (arrays == 3 && Judged<X> && Judged<Y> && Judged<Z>) {
      return first_misfit<Z, X, Y>(fit<X, Y, Z>);
    } else {
      return Misfit::none;
    }
  }
};

/// For a function that takes its arrays in two forms.
template <class First, class Second>
struct EitherAxes {
  template <class X, class Y, class Z>
  static constexpr Misfit judge() {
    constexpr Misfit first = First::template judge<X, Y, Z>();
    return first == Misfit::axes ? Second::template judge<X, Y, Z>() : first;
  }
};

template <class Wanted, class X, class Y, class Z>
inline constexpr Misfit misfit_of = Wanted::template judge<X, Y, Z>();

struct NoOptions {};

}  // namespace ccnn::detail

/// Adds the overload to `function`, which ends in an argument of type `Options`. `shapes` says in
/// words what the last argument, an Axes or EitherAxes, says in numbers. It is a macro because the
/// message of a static_assert must be a literal. Y and Z default to `Options` so that they can be
/// left out or be a braced list.
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and types.
#define CCNN_EXPLAIN_MISFITS_WITH(function, Options, shapes, ...)                                  \
  template <class Solver = void, ::ccnn::Backend B, class X, class Y = Options, class Z = Options> \
    requires(::ccnn::detail::misfit_of<__VA_ARGS__, X, Y, Z> != ::ccnn::detail::Misfit::none)      \
  auto function(B&, X const&, Y const& = {}, Z const& = {}, Options const& = {}) {                 \
    using ::ccnn::detail::Misfit;                                                                  \
    constexpr Misfit misfit = ::ccnn::detail::misfit_of<__VA_ARGS__, X, Y, Z>;                     \
    static_assert(misfit != Misfit::not_real, #function ": the arrays must hold float or double"); \
    static_assert(misfit != Misfit::mixed,                                                         \
                  #function ": the arrays mix float and double; convert one with ccnn::assign()"); \
    static_assert(                                                                                 \
        misfit != Misfit::axes, #function                                                          \
        ": an array has the wrong number of axes. It takes " shapes                                \
        ". view.repeated(1) makes a batch of one; for Eigen matrices, see the functions "          \
        "that take no backend");                                                                   \
    static_assert(misfit != Misfit::const_output,                                                  \
                  #function ": the output is const; give a view of an array that may be written"); \
    static_assert(misfit != Misfit::tensor_output,                                                 \
                  #function ": the output is a Tensor; give its .view()");                         \
  }
// NOLINTEND(bugprone-macro-parentheses)

/// The same for a function with no options.
#define CCNN_EXPLAIN_MISFITS(function, shapes, ...) \
  CCNN_EXPLAIN_MISFITS_WITH(function, ::ccnn::detail::NoOptions, shapes, __VA_ARGS__)
