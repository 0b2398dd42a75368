// Pooling in plain Eigen, by the same methods as in pooling_peers.py.
#pragma once

#include "eigen_decompositions.hpp"
#include "streams.hpp"

namespace sweep::plain {

template <class T>
class ByGram {
 public:
  ByGram(Matrix<T> const& map, Index rank)
      : map_(map), rank_(rank), tall_(map.rows() > map.cols()), eigh_(gram(map, tall_)) {}

  static Vector<T> values_alone(Matrix<T> const& map, Index rank) {
    return roots(Eigh<T>(gram(map, map.rows() > map.cols()), Eigen::EigenvaluesOnly)).tail(rank);
  }

  Vector<T> values() const { return eigh_.eigenvalues().tail(rank_).cwiseSqrt(); }

  Matrix<T> basis() const {
    Matrix<T> kept = eigh_.eigenvectors().rightCols(rank_);
    if (!tall_) return kept;
    kept.array().rowwise() /= values().array().transpose();
    return map_ * kept;
  }

  Matrix<T> backward(Matrix<T> const& gradient) const {
    Matrix<T> const u = basis();
    Matrix<T> z;
    if (tall_) {
      z = gradient;
      z.noalias() -= u * Matrix<T>(u.transpose() * gradient);
      z.noalias() += map_ * across_gap(map_.transpose() * z);
      z.array().rowwise() /= eigh_.eigenvalues().tail(rank_).array().transpose();
    } else {
      z = across_gap(gradient);
    }
    Matrix<T> result = z * Matrix<T>(u.transpose() * map_);
    result.noalias() += u * Matrix<T>(z.transpose() * map_);
    return result;
  }

 private:
  Matrix<T> across_gap(Matrix<T> const& columns) const {
    auto const& squares = eigh_.eigenvalues();
    Index const rest = squares.size() - rank_;
    auto const dropped = eigh_.eigenvectors().leftCols(rest);
    Matrix<T> turns = dropped.transpose() * columns;
    for (Index j = 0; j < rank_; ++j)
      turns.col(j).array() /= squares(rest + j) - squares.head(rest).array();
    return dropped * turns;
  }

  Matrix<T> const& map_;
  Index rank_;
  bool tall_;
  Eigh<T> eigh_;
};

template <class T>
class BySvd {
 public:
  static Vector<T> values_alone(Matrix<T> const& map, Index rank) {
    return svd(map).values.head(rank);
  }

  BySvd(Matrix<T> const& map, Index rank, unsigned sides = Eigen::ComputeThinU)
      : rank_(rank), svd_(svd(map, sides)) {}

  Vector<T> values() const { return svd_.values.head(rank_); }
  Matrix<T> basis() const { return svd_.left.leftCols(rank_); }

  Matrix<T> backward(Matrix<T> const& gradient) const {
    auto const& [u, s, v] = svd_;
    Index const rest = s.size() - rank_;
    Matrix<T> const along = u.transpose() * gradient;
    Matrix<T> turns = along.bottomRows(rest);
    for (Index j = 0; j < rank_; ++j)
      turns.col(j).array() /= (s(j) - s.tail(rest).array()) * (s(j) + s.tail(rest).array());
    Matrix<T> left = u.rightCols(rest) * turns;
    left.array().rowwise() *= s.head(rank_).array().transpose();
    if (u.rows() > u.cols()) {
      Matrix<T> outside = gradient;
      outside.noalias() -= u * along;
      left += outside * s.head(rank_).cwiseInverse().asDiagonal();
    }
    turns.array().colwise() *= s.tail(rest).array();
    Matrix<T> result = left * v.leftCols(rank_).transpose();
    result.noalias() += u.leftCols(rank_) * Matrix<T>(v.rightCols(rest) * turns).transpose();
    return result;
  }

 private:
  Index rank_;
  Svd<T> svd_;
};

template <class T>
class ByGramInDouble {
 public:
  ByGramInDouble(Matrix<T> const& map, Index rank)
      : map_(map.template cast<double>()), pooled_(map_, rank) {}

  static Vector<T> values_alone(Matrix<T> const& map, Index rank) {
    return ByGram<double>::values_alone(map.template cast<double>(), rank).template cast<T>();
  }

  Vector<T> values() const { return pooled_.values().template cast<T>(); }
  Matrix<T> basis() const { return pooled_.basis().template cast<T>(); }
  Matrix<T> backward(Matrix<T> const& gradient) const {
    return pooled_.backward(gradient.template cast<double>()).template cast<T>();
  }

 private:
  Matrix<double> map_;
  ByGram<double> pooled_;
};

template <class Method, class T>
void offer_pooling_by(OnMatrices<T>& on, Index rank, auto... for_backward) {
  using Given = Matrix<T> const&;
  on.offer("forward", [&](Given a) { return Method(a, rank).basis(); });
  on.offer("backward",
           [&](Given a, Given g) { return Method(a, rank, for_backward...).backward(g); });
  on.offer_for_all("track", [&](auto const& stream, auto const& /*none*/) {
    return track_by_pooling(stream, rank, [&](Given joined) {
      Method const pooled(joined, rank);
      return std::pair(pooled.basis(), pooled.values());
    });
  });
  on.offer("singular_values", [&](Given a) { return Method::values_alone(a, rank); });
  on.offer("top_spectrum", [&](Given a) {
    Method const pooled(a, rank);
    return std::pair(pooled.basis(), pooled.values());
  });
}

template <class T>
void offer_pooling(OnMatrices<T>& on, std::string_view form, Index rank) {
  if (form == "eigh") offer_pooling_by<ByGram<T>>(on, rank);
  if (form == "eigh in double") offer_pooling_by<ByGramInDouble<T>>(on, rank);
  if (form == "svd") offer_pooling_by<BySvd<T>>(on, rank, both_sides);
}

}  // namespace sweep::plain
