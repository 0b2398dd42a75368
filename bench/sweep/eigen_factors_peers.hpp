// The truncated SVD and the top eigenpairs in plain Eigen, as in factors_peers.py.
#pragma once

#include "eigen_decompositions.hpp"

namespace sweep::plain {

/// Divides entry (j, i) by kept(i) − other(j), unless that is 0.
template <class T>
Matrix<T> over_gaps(Matrix<T> m, Vector<T> const& kept, Vector<T> const& other) {
  for (Index i = 0; i < m.cols(); ++i)
    m.col(i) = (other.array() == kept(i)).select(0, m.col(i).array() / (kept(i) - other.array()));
  return m;
}

template <class T>
Matrix<T> eigh_backward(Matrix<T> const& a, Matrix<T> const& of_u, Matrix<T> const& of_values) {
  Index const k = of_u.cols();
  Eigh<T> const eigh(a);
  Matrix<T> along = eigh.eigenvectors().transpose() * of_u;
  along.bottomRows(k) = Matrix<T>(along.bottomRows(k) - along.bottomRows(k).transpose()) / 2;
  along = over_gaps<T>(along, eigh.eigenvalues().tail(k), eigh.eigenvalues());
  along.bottomRows(k).diagonal() = of_values;
  Matrix<T> const half =
      Matrix<T>(eigh.eigenvectors() * along / 2) * eigh.eigenvectors().rightCols(k).transpose();
  return half + half.transpose();
}

/// It works in W, on the matrix or its transpose, whichever is tall.
template <class T, class W>
class Triplets {
 public:
  Triplets(Matrix<T> const& a, Index k, bool by_svd) : wide_(a.rows() < a.cols()), k_(k) {
    tall_ = wide_ ? Matrix<W>(a.transpose().template cast<W>()) : a.template cast<W>();
    if (by_svd) {
      found_ = svd(tall_, both_sides);
      found_.left.conservativeResize(Eigen::NoChange, k);
    } else {
      Eigh<W> const eigh(gram(tall_));
      found_ = {{}, roots(eigh).reverse(), eigh.eigenvectors().rowwise().reverse()};
      found_.left =
          tall_ * (found_.right.leftCols(k) * found_.values.head(k).cwiseInverse().asDiagonal());
    }
  }

  std::tuple<Matrix<T>, Vector<T>, Matrix<T>> forward() const {
    Matrix<T> u = found_.left.template cast<T>();
    Matrix<T> v = found_.right.leftCols(k_).template cast<T>();
    if (wide_) u.swap(v);
    return {std::move(u), found_.values.head(k_).template cast<T>(), std::move(v)};
  }

  Matrix<T> backward(Matrix<T> const& first, Matrix<T> const& of_values,
                     Matrix<T> const& second) const {
    Matrix<W> const of_u = (wide_ ? second : first).template cast<W>();
    Matrix<W> const of_v = (wide_ ? first : second).template cast<W>();
    Vector<W> const squares = found_.values.cwiseAbs2();
    Vector<W> const s = found_.values.head(k_);
    auto const& u = found_.left;
    auto const v = found_.right.leftCols(k_);
    auto const dropped = found_.right.rightCols(squares.size() - k_);
    Matrix<W> const t =
        dropped *
        over_gaps<W>(dropped.transpose() * (tall_.transpose() * of_u + of_v * s.asDiagonal()),
                     squares.head(k_), squares.tail(dropped.cols()));
    Matrix<W> const m = u.transpose() * of_u;
    Matrix<W> const n = v.transpose() * of_v;
    Matrix<W> turns =
        over_gaps<W>((m - m.transpose()) * s.asDiagonal() + s.asDiagonal() * (n - n.transpose()),
                     squares.head(k_), squares.head(k_));
    turns.diagonal() = of_values.template cast<W>();
    Matrix<W> left = (of_u + tall_ * t) * s.cwiseInverse().asDiagonal();
    left.noalias() += u * (turns - m * s.cwiseInverse().asDiagonal());
    Matrix<W> result = left * v.transpose();
    result.noalias() += u * t.transpose();
    if (wide_) return result.transpose().template cast<T>();
    return result.template cast<T>();
  }

 private:
  bool wide_;
  Index k_;
  Matrix<W> tall_;
  Svd<W> found_;
};

template <class W, class T>
void offer_triplets(OnMatrices<T>& on, Index k, bool by_svd) {
  using Given = Matrix<T> const&;
  on.offer("svd", [&](Given a) { return Triplets<T, W>(a, k, by_svd).forward(); });
  on.offer("svd_backward", [&](Given a, Given of_u, Given of_values, Given of_v) {
    return Triplets<T, W>(a, k, by_svd).backward(of_u, of_values, of_v);
  });
}

template <class T>
void offer_factors(OnMatrices<T>& on, std::string_view form, Index k) {
  using Given = Matrix<T> const&;
  form == "eigh in double" ? offer_triplets<double>(on, k, false)
                           : offer_triplets<T>(on, k, form == "svd");
  on.offer("eigh", [&](Given a) {
    Eigh<T> const eigh(a);
    return std::pair<Matrix<T>, Vector<T>>(eigh.eigenvectors().rightCols(k),
                                           eigh.eigenvalues().tail(k));
  });
  on.offer("eigh_backward",
           [](Given a, Given of_u, Given of_values) { return eigh_backward(a, of_u, of_values); });
}

}  // namespace sweep::plain
