// What the functions on Eigen matrices have in common. Each takes its arguments as views, so that
// the numerical code is compiled once for a scalar type, and not once for each kind of expression.
#pragma once

#include <map>
#include <optional>

#include "ccnn/backend/cpu/cpu.hpp"
#include "grassmann/svd/detail/cpu/dense/staging.hpp"

namespace grassmann::detail {

/// After a failed assertion it names double, so that no other errors bury the message.
template <class First, class... Others>
struct CommonScalar {
  static constexpr bool are_real = (Real<First> && ... && Real<Others>);
  static_assert(are_real,
                "grassmann: a matrix must hold float or double, not integers or complex numbers; "
                "convert it with .cast<double>()");
  static_assert(!are_real || (std::same_as<First, Others> && ...),
                "grassmann: the matrices mix float and double; convert one with .cast<double>()");
  using Type = std::conditional_t<Real<First>, First, double>;
};

template <class... Matrices>
using ScalarOf = typename CommonScalar<typename Matrices::Scalar...>::Type;
template <class... Matrices>
using MatrixOf = Eigen::MatrixX<ScalarOf<Matrices...>>;
template <class... Matrices>
using VectorOf = Eigen::VectorX<ScalarOf<Matrices...>>;

template <Real T, class A>
Eigen::MatrixX<T> evaluated(Eigen::EigenBase<A> const& expression) {
  Eigen::MatrixX<T> matrix;
  if constexpr (std::same_as<typename A::Scalar, T>) matrix = expression.derived();
  return matrix;
}

template <class Matrix>
auto batch_of_one(Matrix& matrix) {
  return ccnn::view_of(matrix).repeated(1);
}

template <Real T>
Shape<2> shape_of(Eigen::MatrixX<T> const& matrix) {
  return {matrix.rows(), matrix.cols()};
}

template <class A>
concept lies_in_memory =
    std::derived_from<A, Eigen::DenseBase<A>> && (A::Flags & Eigen::DirectAccessBit) != 0;

/// An expression's entries: where they lie if they do, and otherwise evaluated.
template <Real T>
class Argument {
 public:
  template <class A>
  explicit Argument(Eigen::EigenBase<A> const& expression) {
    if constexpr (std::same_as<typename A::Scalar, T> && lies_in_memory<A>) {
      view_ = ccnn::view_of(expression.derived());
    } else {
      copy_ = evaluated<T>(expression);
      view_ = ccnn::view_of(copy_);
    }
  }
  Argument(Argument const&) = delete;
  Argument& operator=(Argument const&) = delete;

  [[nodiscard]] View<T const, 2> const& view() const { return view_; }

 private:
  Eigen::MatrixX<T> copy_;
  View<T const, 2> view_;
};

template <Real T>
void require_finite_entries(std::string_view operation, std::string_view name,
                            View<T const, 2> matrix) {
  for (Index j = 0; j < matrix.extent(1); ++j) {
    for (Index i = 0; i < matrix.extent(0); ++i) {
      require<ccnn::NumericError>(std::isfinite(matrix(i, j)), operation, ": ", name,
                                  " holds NaN or infinity, in row ", i, " and column ", j);
    }
  }
}

/// A quick test first.
template <Real T>
void require_finite_matrix(std::string_view operation, std::string_view name,
                           View<T const, 2> matrix) {
  if (!dense::lies(matrix, dense::runs_by_columns(matrix)) ||
      !is_finite(dense::squared_norm(dense::writable(matrix))))
    require_finite_entries(operation, name, matrix);
}

enum class Cores { one, all };

inline namespace CCNN_ISA {

/// The calling thread's own backend, so calls from several threads do not meet. It keeps its memory
/// for the next call, unless that is much. Whatever uses it lives in the namespace of the
/// instruction set, as Cpu does.
class ThreadBackend {
 public:
  explicit ThreadBackend(Cores cores = Cores::one) : backend_(choose(cores)) {}
  ThreadBackend(ThreadBackend const&) = delete;
  ThreadBackend& operator=(ThreadBackend const&) = delete;

  ~ThreadBackend() {
    constexpr Index most_kept = Index{64} << 20;
    if (backend_.arenas().idle_bytes() > most_kept) free_idle_blocks(backend_.arenas());
  }

  [[nodiscard]] ccnn::Cpu& get() const { return backend_; }

 private:
  /// A static object's destructor may call after the thread's own objects are gone.
  ccnn::Cpu& choose(Cores cores) {
    thread_local bool is_gone = false;
    struct Kept {
      ccnn::Cpu backend{{.threads = 1}};
      std::map<int, ccnn::Cpu> by_threads;  ///< OpenMP's default may change between calls.
      ~Kept() { is_gone = true; }
    };
    if (is_gone) return *(own_ = std::make_unique<ccnn::Cpu>(ccnn::Cpu::Options{.threads = 1}));
    thread_local Kept kept;
    if (cores == Cores::one) return kept.backend;
    return kept.by_threads.try_emplace(ccnn::Cpu().threads()).first->second;
  }

  std::unique_ptr<ccnn::Cpu> own_;
  ccnn::Cpu& backend_;
};

/// The temporary memory of one call: on the stack if it is little.
class CallMemory {
 public:
  explicit CallMemory(Index bytes) {
    if (bytes <= Index{sizeof local_}) return;
    data_ = borrowed_.emplace().workspace.take<std::byte>(bytes).data();
  }

  [[nodiscard]] std::byte* data() const { return data_; }

 private:
  struct Borrowed {
    Borrowed() : workspace(backend.get()) {}
    ThreadBackend backend;
    Workspace<ccnn::Cpu> workspace;
  };

  alignas(alignment) std::byte local_[16384];
  std::byte* data_ = local_;
  std::optional<Borrowed> borrowed_;
};

}  // namespace CCNN_ISA
}  // namespace grassmann::detail
