// What the geometry's gradients are written in: batched products, and functions of small symmetric
// matrices with their derivatives. A bar marks the gradient of the loss, so Ȳ is that for Y.
#pragma once

#include "grassmann/manifold/detail/apply.hpp"
#include "grassmann/svd/detail/symmetric.hpp"

namespace grassmann::detail {

/// The arrays of a backward pass, each with a matrix for each sample. A gradient that is not wanted
/// is empty, and so is the second argument of an operation that has one.
template <Backend B, Real T>
struct Pullback {
  In<B, T, 3> first;
  In<B, T, 3> second;
  In<B, T, 3> result;
  In<B, T, 3> of_result;
  Out<B, T, 3> of_first;
  Out<B, T, 3> of_second;
};

/// c = addend + scale · a b, where the addend is empty, or is c, or does not overlap it.
template <Backend B, Real T>
void multiply_add(B& backend, In<B, T, 3> a, In<B, T, 3> b, Out<B, T, 3> c, double scale,
                  In<B, T, 3> addend) {
  if (!addend.empty() && addend.data() != c.data()) copy_matrices(backend, addend, c);
  ccnn::matmul(backend, a, b, c, {.scale = scale, .accumulate = !addend.empty()});
}

#if !defined(__CUDACC__)
template <Real T>
void multiply_add(ccnn::Cpu& backend, In<ccnn::Cpu, T, 3> a, In<ccnn::Cpu, T, 3> b, View<T, 3> c,
                  double scale, In<ccnn::Cpu, T, 3> addend) {
  constexpr Index worth_threads = 1 << 20;
  if (backend.threads() > 1 && c.size() * a.extent(2) >= worth_threads)
    return multiply_add<ccnn::Cpu, T>(backend, a, b, c, scale, addend);
  if (!addend.empty() && addend.strides() != c.strides()) {
    copy_matrices(backend, addend, c);
    addend = c;
  }
  for (Index n = 0; n < c.extent(0); ++n) {
    dense::multiply(dense::writable(a[n]), dense::writable(b[n]), c[n], static_cast<T>(scale),
                    addend.empty() ? nullptr : addend[n].data());
  }
}
#endif

/// (f(xᵢ) − f(xⱼ)) / (xᵢ − xⱼ), which for close values is the mean of the two slopes.
template <Real T>
struct DivideDifferences {
  T const* x;
  T const* f;
  T const* slopes;
  T* differences;
  Index k;

  /// About the cube root of a rounding, where the two forms are equally accurate.
  static constexpr T close = T(std::same_as<T, float> ? 5e-3 : 6e-6);

  CCNN_HD void operator()(Index row, Index column) const {
    Index const other = row / k * k + column;
    T const gap = x[row] - x[other];
    T const is_close = std::abs(gap) < close ? 1 : 0;
    differences[row * k + column] = is_close * (slopes[row] + slopes[other]) / 2 +
                                    (1 - is_close) * (f[row] - f[other]) / (gap + is_close);
  }
};

/// target(i, j) = own · m(i, j) + mirrored · m(j, i), with weights of their own below the diagonal.
template <Real T>
struct MixWithTranspose {
  T const* source;
  T* target;
  Index k;
  T own[2];
  T mirrored[2];

  CCNN_HD void operator()(Index n, Index i) const {
    T const* const m = source + n * k * k;
    T* const row = target + (n * k + i) * k;
    for (Index j = 0; j < i; ++j) row[j] = own[1] * m[i * k + j] + mirrored[1] * m[j * k + i];
    for (Index j = i; j < k; ++j) row[j] = own[0] * m[i * k + j] + mirrored[0] * m[j * k + i];
  }
};

/// Every result is dense, and lives as long as the object.
template <Backend B, Real T>
class Calculus : public Algebra<B, T> {
 public:
  using Factor = In<B, T, 3>;
  using Matrices = Out<B, T, 3>;

  explicit Calculus(B& backend) : Algebra<B, T>(backend), backend_(backend) {}

  [[nodiscard]] B& backend() const { return backend_; }

  Factor dense_form(Factor a) {
    if (a.empty() || a.is_dense()) return a;
    Matrices const copy = this->blank(a.shape());
    copy_matrices(backend_, a, copy);
    return copy;
  }

  /// target = addend + scale · a b, unless the target is empty.
  void write(Matrices target, Factor addend, Factor a, Factor b, double scale = 1) {
    if (!target.empty()) multiply_add(backend_, a, b, target, scale, addend);
  }

  /// addend + scale · a b
  Matrices plus(Factor addend, Factor a, Factor b, double scale = 1) {
    Matrices const result = this->blank(a.shape().with(2, b.extent(2)));
    write(result, addend, a, b, scale);
    return result;
  }

  Matrices times(Factor a, Factor b, double scale = 1) { return plus({}, a, b, scale); }

  /// aᵀ b
  Matrices inner(Factor a, Factor b, double scale = 1) { return times(a.transposed(), b, scale); }

  /// a bᵀ, where b is small.
  Matrices outer(Factor a, Factor b, double scale = 1) { return times(a, transpose(b), scale); }

  /// A dense copy, by which products are faster than by a view.
  Factor transpose(Factor a) { return dense_form(a.transposed()); }

  /// left · m · rightᵀ
  Matrices between(Factor left, Factor m, Factor right) { return outer(times(left, m), right); }

  /// scale · (m + mᵀ) / 2
  Matrices symmetric(Factor m, T scale = 1) { return mix(m, scale / 2, scale / 2); }

  /// scale · (m − mᵀ) / 2
  Matrices skew(Factor m, T scale = 1) { return mix(m, scale / 2, -scale / 2); }

  /// The upper triangle of aᵀ b. What is below it is of no use.
  Matrices upper_inner(Factor a, Factor b) {
    Index const k = a.extent(2);
    Matrices const result = this->blank({a.extent(0), k, k});
    if (strip_for(k) < k) ccnn::assign(backend_, result, 0);
    for (Index first = 0; first < k; first += strip_for(k)) {
      Index const count = std::min(strip_for(k), k - first);
      write(result.slice(1, 0, first + count).slice(2, first, count), {},
            a.slice(2, 0, first + count).transposed(), b.slice(2, first, count));
    }
    return result;
  }

  /// The symmetric matrix that has the upper triangle of aᵀ b.
  Matrices symmetric_inner(Factor a, Factor b) {
    return mixed({.own = {1, 0}, .mirrored = {0, 1}}, upper_inner(a, b));
  }

  /// aᵀ a
  Matrices gram(Factor a) {
    return strip_for(a.extent(2)) < a.extent(2) ? symmetric_inner(a, a) : inner(a, a);
  }

  /// target = a · lower, which has zeros above its diagonal.
  void write_times_lower(Matrices target, Factor a, Factor lower) {
    Index const k = a.extent(2);
    for (Index first = 0; first < k && !target.empty(); first += strip_for(k)) {
      Index const count = std::min(strip_for(k), k - first);
      write(target.slice(2, first, count), {}, a.slice(2, first, k - first),
            lower.slice(1, first, k - first).slice(2, first, count));
    }
  }

  /// An operation of one argument, whose result has that one's shape.
  Matrices applied(auto const& operation, Factor a) {
    Matrices const result = this->blank(a.shape());
    apply_operation(backend_, operation, result, a);
    return result;
  }

  struct Eigenpairs {
    Matrices values;  ///< (n, 1, k), falling
    Matrices vectors;
  };

  Eigenpairs eigenpairs(Factor symmetric_matrices) {
    Index const count = symmetric_matrices.extent(0);
    Index const k = symmetric_matrices.extent(1);
    Eigenpairs const found{this->blank({count, 1, k}), this->blank({count, k, k})};
    Workspace scratch(backend_);
    eigenpairs_packed<B, T>(
        backend_, symmetric_matrices, found.values.rows(), found.vectors,
        scratch.template take<Status>(count).data(),
        scratch.template take<double>(count, packed_size<DefaultSolver<B>>(k, k)));
    return found;
  }

  /// (n, k, k), from rows (n, 1, k). In its own eigenvectors, a change of a symmetric matrix times
  /// these, entry by entry, is the change of its function f (Daleckii and Krein).
  Matrices divided_differences(Factor x, Factor f, Factor slopes) {
    Index const k = x.extent(2);
    Matrices const result = this->blank(x.shape().with(1, k));
    backend_.for_each(x.size(), k,
                      DivideDifferences<T>{x.data(), f.data(), slopes.data(), result.data(), k});
    return result;
  }

  /// The largest norm of any of the matrices. It waits for the backend.
  double largest_norm(Factor a) {
    Matrices const norms = this->blank({a.extent(0), 1, 1});
    apply_operation(backend_, Norm{}, norms, a);
    return ccnn::total(backend_, ccnn::max<0>(norms.flat()));
  }

 private:
  /// The columns that a product takes at a time to skip a triangle. A device prefers one launch.
  static Index strip_for(Index k) {
    return !std::same_as<typename B::Space, ccnn::Host> || k <= 40 ? k : k < 256 ? 32 : 64;
  }

  struct Weights {
    T own[2];
    T mirrored[2];
  };

  Matrices mix(Factor m, T own, T mirrored) { return mixed({{own, own}, {mirrored, mirrored}}, m); }

  Matrices mixed(Weights w, Factor m) {
    Matrices const result = this->blank(m.shape());
    backend_.for_each(m.extent(0), m.extent(1),
                      MixWithTranspose<T>{dense_form(m).data(),
                                          result.data(),
                                          m.extent(1),
                                          {w.own[0], w.own[1]},
                                          {w.mirrored[0], w.mirrored[1]}});
    return result;
  }

  B& backend_;
};

/// Runs the operation's pull_back() on a batch, a few samples at a time where there is a cache.
template <Backend B, Real T>
void differentiate(B& backend, auto const& operation, Pullback<B, T> const& all) {
  in_portions(backend, all.first.shape(), [&](B& worker, Index first, Index size) {
    Portion const part{first, size};
    Calculus<B, T> calculus(worker);
    auto const given = [&](In<B, T, 3> batch) { return calculus.dense_form(part(batch)); };
    pull_back(operation, calculus,
              Pullback<B, T>{given(all.first), given(all.second), given(all.result),
                             given(all.of_result), part(all.of_first), part(all.of_second)});
  });
}

}  // namespace grassmann::detail
