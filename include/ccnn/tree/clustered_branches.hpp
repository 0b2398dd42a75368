// Cluster_CNN, a baseline in Table 1 of the tree paper: k-means on histograms of local binary
// patterns, and a network for each cluster.
#pragma once

#include "ccnn/nn/factory.hpp"
#include "ccnn/tree/detail/lbp.hpp"
#include "ccnn/tree/level.hpp"

namespace ccnn {

namespace detail {

/// A team takes one sample.
template <Real T>
struct FindNearestCentre {
  T const* histograms;
  T const* centres;
  int clusters;
  std::int32_t* nearest;

  CCNN_HD void operator()(auto& team) const {
    T const* const own = histograms + team.index() * lbp_length;
    T least = largest_finite<T>;
    int best = 0;
    for (int j = 0; j < clusters; ++j) {
      T const distance = team.sum(
          lbp_length, [&](Index i) { return square(own[i] - centres[j * lbp_length + i]); });
      if (distance < least) best = j;
      least = smaller(least, distance);
    }
    team.once([&] { nearest[team.index()] = best; });
  }
};

/// An empty cluster keeps its centre.
template <Real T>
struct MoveCentres {
  T const* histograms;
  Routes members;
  T* centres;

  CCNN_HD void operator()(Index cluster, Index i) const {
    Index const begin = members.begin(static_cast<int>(cluster));
    Index const end = members.begin(static_cast<int>(cluster) + 1);
    T sum = 0;
    for (Index j = begin; j < end; ++j) sum += histograms[members.sample(j) * lbp_length + i];
    if (end > begin) centres[cluster * lbp_length + i] = sum / static_cast<T>(end - begin);
  }
};

}  // namespace detail

/// Takes images (n, height, width, channels), and gives each the output of the branch whose
/// cluster is nearest to its texture.
template <Backend B, Real T = float>
class ClusteredBranches final : public Layer<B, T> {
  using Features = In<B, T, 4>;

 public:
  /// make_branch() returns a new layer for each cluster; all give the same shape of output.
  template <class MakeBranch>
  ClusteredBranches(int clusters, MakeBranch const& make_branch)
      : branches_(clusters, make_branch) {
    detail::require_positive("ClusteredBranches", "clusters", clusters);
  }

  static ClusteredBranches rebuild(Blueprint const& blueprint, LayerFactory<B, T> const& factory) {
    auto part = blueprint.parts.begin();
    return {static_cast<int>(blueprint.parts.size()), [&] { return factory.build(*part++); }};
  }

  /// Lloyd's algorithm, from the first images as centres. Until then, one branch gets every sample.
  void fit_clusters(B& backend, Features images) {
    constexpr int iterations = 30;
    this->require_initialised();
    detail::require(images.extent(0) >= branches_.size(), "ClusteredBranches: ", images.extent(0),
                    " images cannot make ", branches_.size(), " clusters");
    auto pass = inference_pass(backend, images.extent(0));
    auto const histograms = histograms_of(images, pass);
    assign(backend, centres_, histograms.slice(0, 0, branches_.size()));
    for (int iteration = 0; iteration < iterations; ++iteration) {
      Routes const members = route(histograms, pass);
      backend.for_each(branches_.size(), detail::lbp_length,
                       detail::MoveCentres<T>{histograms.data(), members, centres_.data()});
    }
  }

  /// Copies the first branch into the others.
  void copy_first_branch(B& backend) {
    for (int j = 1; j < branches_.size(); ++j)
      detail::copy_parameters(backend, branches_.node(0).parameters(),
                              branches_.node(j).parameters());
  }

  [[nodiscard]] std::string_view kind() const override { return "ClusteredBranches"; }

  [[nodiscard]] Blueprint blueprint() const override {
    Blueprint whole{std::string(kind())};
    for (int j = 0; j < branches_.size(); ++j)
      whole.add_part(name_of(j), branches_.node(j).blueprint());
    return whole;
  }

  [[nodiscard]] Shape<4> output_shape(Shape<4> input) const override {
    Shape<4> const output = branches_.node(0).output_shape(input);
    for (int j = 1; j < branches_.size(); ++j) {
      detail::require_shape(kind(), "a branch's output", branches_.node(j).output_shape(input),
                            output, "the first's", output);
    }
    return output;
  }

  [[nodiscard]] Index multiply_adds(Shape<4> input) const override {
    return branches_.node(0).multiply_adds(input) + branches_.size() * detail::lbp_length;
  }

 private:
  static std::string name_of(int branch) { return detail::text("branch", branch); }

  void set_up(B& backend, Random random) override {
    detail::reset_to_zeros(backend, centres_, Shape{branches_.size(), detail::lbp_length});
    for (int j = 0; j < branches_.size(); ++j)
      branches_.node(j).initialise(backend, random.fork(name_of(j)));
  }

  void list_parameters(ParameterList<B, T>& list) override {
    for (int j = 0; j < branches_.size(); ++j) list.add(name_of(j), branches_.node(j).parameters());
    list.add("centres", centres_);
  }

  static Out<B, T, 2> histograms_of(Features images, Pass<B>& pass) {
    auto const histograms = pass.template take<T>(images.extent(0), detail::lbp_length);
    detail::lbp_histograms(pass.backend(), images, histograms);
    return histograms;
  }

  Routes route(In<B, T, 2> histograms, Pass<B>& pass) const {
    auto const nearest = pass.template take<std::int32_t>(histograms.extent(0));
    pass.backend().for_each_team({nearest.size(), 128},
                                 detail::FindNearestCentre<T>{histograms.data(), centres_.data(),
                                                              branches_.size(), nearest.data()});
    if (Trace* const trace = pass.trace())
      trace->leaves.push_back(download(pass.backend(), nearest));
    return detail::sort_by_node<B>(nearest, branches_.size(), pass);
  }

  Features compute(Features images, Pass<B>& pass) const override {
    Routes const routes = route(histograms_of(images, pass), pass);
    Features const output = branches_.forward(images, routes, pass);
    pass.save(routes);
    return output;
  }

  Features differentiate(Backward<B, T> const& call, Pass<B>& pass) override {
    return branches_.backward(call, pass.template restore<Routes>(), pass);
  }

  detail::TreeLevel<B, T> branches_;
  TensorOn<B, T, 2> centres_;
};

}  // namespace ccnn
