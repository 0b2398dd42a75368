// The checks that the functions on Eigen matrices make, and the batched ones cannot afford. Each
// argument has a role, with a quick test and an exact one that says what is wrong.
#pragma once

#include <tuple>

#include "grassmann/manifold/detail/cpu/checks.hpp"
#include "grassmann/manifold/manifolds.hpp"
#include "grassmann/svd/detail/eigen_arguments.hpp"

namespace grassmann::detail::inline CCNN_ISA {

inline void require_basis_shape(std::string_view operation, std::string_view name, Shape<2> shape) {
  require<ShapeError>(0 < shape[1] && shape[1] <= shape[0], operation, ": ", name, " has shape ",
                      shape, ", but must have at least one column, and no more columns than rows");
}

template <Real T>
double product_of_columns(View<T const, 2> a, Index i, View<T const, 2> b, Index j) {
  double sum = 0;
  for (Index row = 0; row < a.extent(0); ++row) sum += double{a(row, i)} * b(row, j);
  return sum;
}

struct AnyMatrix {
  std::string_view name;

  static auto passes(auto /*scratch*/, auto const& /*point*/, auto const& matrix) {
    return dense::seems_finite(matrix);
  }

  template <Real T>
  void examine(std::string_view operation, View<T const, 2> /*point*/, View<T const, 2> m) const {
    require_finite_entries(operation, name, m);
  }
};

struct Basis {
  std::string_view name;
  double tolerance = orthonormal_tolerance;

  auto passes(auto scratch, auto const& /*point*/, auto const& basis) const {
    return dense::seems_orthonormal(scratch, basis, tolerance);
  }

  template <Real T>
  void examine(std::string_view operation, View<T const, 2> /*point*/, View<T const, 2> m) const {
    require_finite_entries(operation, name, m);
    for (Index i = 0; i < m.extent(1); ++i) {
      for (Index j = 0; j <= i; ++j) {
        double const product = product_of_columns(m, i, m, j);
        require(std::abs(product - (i == j ? 1 : 0)) <= tolerance, operation, ": the columns of ",
                name, " are not orthonormal: the product of columns ", j, " and ", i, " is ",
                product, "; pass it through orthonormalised()");
      }
    }
  }
};

struct Tangent {
  std::string_view name;
  Geometry geometry = Geometry::grassmann;

  auto passes(auto scratch, auto const& point, auto const& tangent) const {
    return dense::seems_tangent(scratch, geometry, point, tangent);
  }

  template <Real T>
  void examine(std::string_view operation, View<T const, 2> point, View<T const, 2> m) const {
    require_finite_entries(operation, name, m);
    double share = 0;
    for (Index i = 0; i < m.extent(0); ++i) {
      for (Index j = 0; j < m.extent(1); ++j)
        share = std::hypot(share, tangent_tolerance * m(i, j));
    }
    bool const on_stiefel = geometry == Geometry::stiefel;
    for (Index i = 0; i < point.extent(1); ++i) {
      for (Index j = 0; j < point.extent(1); ++j) {
        double along = product_of_columns(point, i, m, j);
        if (on_stiefel) along = (along + product_of_columns(point, j, m, i)) / 2;
        require(std::abs(along) <= share + orthonormal_tolerance, operation, ": ", name,
                " is not tangent to the ", on_stiefel ? "Stiefel" : "Grassmann",
                " manifold at the point: its column ", j, " has ", along,
                " along the point's column ", i, "; pass it through project_to_tangent()");
      }
    }
  }
};

/// An operation whose result is only that its arguments were checked.
struct NoOperation {};

/// An operation under the name that users call it by, with the roles of its arguments.
template <class Operation, class... Roles>
class Checked {
 public:
  static constexpr bool takes_any_ranks = std::derived_from<Operation, OfAnyRanks>;

  Checked(std::string_view name, Operation operation, Roles... roles)
      : name_(name), operation_(operation), roles_(roles...) {}

  template <class... Others>
  void require_shapes(Shape<2> first, Others... others) const {
    auto const check = [&](auto const& leader, auto const&... rest) {
      require_basis_shape(name_, leader.name, first);
      (require_shape(name_, rest.name, others, takes_any_ranks ? first.with(1, others[1]) : first,
                     leader.name, first),
       ...);
      if constexpr (takes_any_ranks) (require_basis_shape(name_, rest.name, others), ...);
    };
    std::apply(check, roles_);
  }

  /// The kernel, as samples.hpp describes it.
  template <class E, class... Arguments>
  dense::Mask<E> operator()(dense::Scratch<E> scratch, dense::Matrix<E> const& result,
                            Arguments const&... arguments) const {
    auto const& point = std::get<0>(std::tie(arguments...));
    auto const test = [&](auto const&... roles) {
      return (roles.passes(scratch, point, arguments) && ...);
    };
    dense::Mask<E> const passes = was_examined_ ? dense::for_all<E>() : std::apply(test, roles_);
    if constexpr (std::same_as<Operation, NoOperation>) {
      return passes;
    } else {
      if (!dense::any(passes)) return passes;
      return passes && compute(operation_, scratch, result, arguments...);
    }
  }

  /// For matrices on which the kernel does not hold.
  template <Real T, class... Arguments>
  __attribute__((noinline)) void examine_and_run([[maybe_unused]] ccnn::Cpu& backend,
                                                 View<T, 2> result, Arguments... arguments) const {
    auto const point = std::get<0>(std::tie(arguments...));
    std::apply(
        [&](auto const&... roles) { (roles.template examine<T>(name_, point, arguments), ...); },
        roles_);
    Checked examined = *this;
    examined.was_examined_ = true;
    if (examined.template run_alone<T>(result, arguments...)) return;
    // An operation whose kernel always holds needs no generic form.
    if constexpr (requires { operation_(backend, result.repeated(1), arguments.repeated(1)...); })
      operation_(backend, result.repeated(1), arguments.repeated(1)...);
  }

  template <Real T, class... Arguments>
  void run(View<T, 2> result, Arguments const&... arguments) const {
    if (!run_alone<T>(result, arguments...))
      examine_and_run<T>(ThreadBackend().get(), result, arguments...);
  }

 private:
  template <Real T, class... Others>
  [[nodiscard]] bool run_alone(View<T, 2> result, View<T const, 2> const& first,
                               Others const&... others) const {
    Index const bytes = dense::scratch_bytes<T>(
        {first.extent(0), std::max({first.extent(1), others.extent(1)...})}, 1 + sizeof...(Others));
    CallMemory memory(bytes);
    return dense::run_on_one<T>(*this, {memory.data(), bytes}, result, dense::writable(first),
                                dense::writable(others)...);
  }

  std::string_view name_;
  Operation operation_;
  std::tuple<Roles...> roles_;
  bool was_examined_ = false;
};

template <class Operation>
auto of_two_bases(std::string_view name, Operation operation,
                  double tolerance = orthonormal_tolerance) {
  return Checked(name, operation, Basis{"the first matrix", tolerance},
                 Basis{"the second matrix", tolerance});
}

template <Retraction Kind>
auto checked_step(std::string_view name, Geometry geometry) {
  return Checked(name, Step<Kind>{geometry}, Basis{"the point"}, Tangent{"the step", geometry});
}

/// Returns action(step) for the kind that is chosen at run time.
auto with_retraction(Geometry geometry, Retraction kind, auto const& action) {
  if (kind == Retraction::polar)
    return action(checked_step<Retraction::polar>("retract", geometry));
  if (kind == Retraction::cayley)
    return action(checked_step<Retraction::cayley>("retract", geometry));
  if (kind == Retraction::exp) return action(checked_step<Retraction::exp>("retract", geometry));
  return action(checked_step<Retraction::qr>("retract", geometry));
}

inline auto checked_orthonormalisation() {
  return Checked("orthonormalised", Orthonormalisation{}, AnyMatrix{"the matrix"});
}

inline auto checked_tangent_part(Geometry geometry) {
  return Checked("project_to_tangent", TangentPart{geometry, /*twice=*/true}, Basis{"the point"},
                 AnyMatrix{"the vector"});
}

template <Real T>
void require_basis(std::string_view operation, std::string_view name, View<T const, 2> basis) {
  Checked const check(operation, NoOperation{}, Basis{name});
  check.require_shapes(basis.shape());
  T none = 0;
  check.template run<T>({&none, {1, 1}}, basis);
}

/// For a batch, whose bases are called name(n).
template <Real T>
void require_bases(ccnn::Cpu& backend, std::string_view operation, View<T const, 3> bases,
                   auto const& name, double tolerance = orthonormal_tolerance) {
  if (bases.extent(0) == 0) return;
  require_basis_shape(operation, "a basis", bases[0].shape());
  Workspace scratch(backend);
  dense::for_each_sample<T>(
      backend, Checked(operation, NoOperation{}, Basis{"", tolerance}),
      [&](ccnn::Cpu& /*own*/, Index n) {
        Basis{name(n), tolerance}.examine(operation, bases[n], bases[n]);
      },
      scratch.template take<T>(bases.extent(0), 1, 1), bases);
}

/// The Result of an operation on Eigen expressions: a matrix like them, a column of the least k, or
/// a number.
template <class Result, class... Expressions>
Result checked_result(auto const& checked, Eigen::EigenBase<Expressions> const&... expressions) {
  using T = ScalarOf<Expressions...>;
  return [&](auto const& first, auto const&... others) {
    checked.require_shapes(first.shape(), others.shape()...);
    Result result{};
    View<T, 2> target;
    if constexpr (Real<Result>) {
      target = {&result, {1, 1}};
    } else if constexpr (Result::IsVectorAtCompileTime) {
      result.resize(std::min({first.extent(1), others.extent(1)...}));
      target = {result.data(), {1, result.size()}};
    } else {
      result.resize(first.extent(0), first.extent(1));
      target = ccnn::view_of(result);
    }
    checked.template run<T>(target, first, others...);
    return result;
  }(Argument<T>(expressions).view()...);
}

/// Returns action(manifold) for the manifold that is chosen at run time.
template <Real T, class Action>
auto on_manifold(Geometry geometry, Action const& action) {
  return geometry == Geometry::stiefel ? action(stiefel_manifold<ccnn::Cpu, T>)
                                       : action(grassmann_manifold<ccnn::Cpu, T>);
}

}  // namespace grassmann::detail::inline CCNN_ISA
