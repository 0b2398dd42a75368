// Pools images or feature maps, and adds them to a store or searches it with them.
#pragma once

#include "ccnn/io/npy.hpp"
#include "grassmann/io/subspace_store.hpp"
#include "grassmann_retrieve/extractor.hpp"
#include "support/data.hpp"
#include "support/progress.hpp"

namespace examples {

struct Neighbour {
  grassmann::StoredItem item;
  float distance;
};

struct Retrieve {
  struct Result {
    Index added = 0;
    Index stored = 0;
    std::vector<std::vector<Neighbour>> nearest{};  ///< For each query.
    ccnn::RetrievalScores scores{};
  };

  bool adds = false;
  std::filesystem::path folder;
  ExtractorOptions extractor;
  Index top = 5;
  int readers = 1;
  std::vector<grassmann::StoredItem> items;
  std::vector<std::filesystem::path> images;  ///< Of the items, unless they are `maps`.
  ccnn::View<float const, 3> maps;

  template <ccnn::Backend B>
  Result run(B& backend) const {
    grassmann::SubspaceStore<B> store(backend, folder);
    ccnn::detail::require_of_file(adds || store.size() > 0, folder,
                                  "there is no store here; make one with grassmann_retrieve add");
    Result result;
    auto const use = [&](Index first, ccnn::In<B, float, 3> bases) {
      auto const begin = items.begin() + first;
      std::vector const part(begin, begin + bases.extent(0));
      if (adds) {
        result.added += store.add(part, bases);
      } else {
        search(store, part, bases, result);
      }
    };
    if (images.empty()) {
      pool_maps(backend, extractor.rank.value_or(store.size() > 0 ? store.shape()[1] : 16), use);
    } else {
      pool_images(backend, Extractor<B>::of_store(backend, folder, store.size() == 0, extractor),
                  use);
    }
    result.stored = store.size();
    return result;
  }

 private:
  static constexpr Index chunk = 256;  ///< The items that are saved or searched for together.

  template <ccnn::Backend B>
  void pool_maps(B& backend, Index rank, auto const& use) const {
    for (Index first = 0; first < maps.extent(0); first += chunk) {
      auto const part =
          ccnn::upload(backend, maps.slice(0, first, std::min(chunk, maps.extent(0) - first)));
      ccnn::TensorOn<B, float, 3> bases(backend, part.shape().with(2, rank));
      grassmann::top_subspace(backend, part, bases.view());
      use(first, bases);
    }
  }

  template <ccnn::Backend B>
  void pool_images(B& backend, Extractor<B> const& model, auto const& use) const {
    auto const source = open_images(images, model.format);
    auto const shape = model.output_shape();
    Progress progress(source->size(), 0, "image");
    for (Index first = 0; first < source->size(); first += chunk) {
      auto part = ccnn::Selection::all(std::min(chunk, source->size() - first));
      for (Index& row : part.rows) row += first;
      ccnn::Stream<B> loader(backend, *source, part,
                             {.batch = ccnn::inference_batch(source->shape())}, nullptr, readers);
      auto const rows = ccnn::upload(backend, ccnn::outputs_of(backend, model.net, loader));
      use(first, rows.view().reshaped(part.size(), shape[2], shape[3]));
      progress.advance(first + part.size());
    }
  }

  /// A query that is itself in the store does not find itself.
  template <ccnn::Backend B>
  void search(grassmann::SubspaceStore<B> const& store,
              std::vector<grassmann::StoredItem> const& queries, ccnn::In<B, float, 3> bases,
              Result& result) const {
    auto const distances = store.distances_from(bases);
    for (Index n = 0; auto const& query : queries) {
      auto ranking = ccnn::ranking_of({&distances(n, 0), static_cast<std::size_t>(store.size())});
      std::erase(ranking, store.find(query.name, bases.slice(0, n, 1)));
      if (!query.label.empty())
        result.scores.add(ranking, [&](Index row) { return store.item(row).label == query.label; });
      ranking.resize(std::min(ranking.size(), static_cast<std::size_t>(top)));
      auto& nearest = result.nearest.emplace_back();
      for (Index const row : ranking) nearest.push_back({store.item(row), distances(n, row)});
      ++n;
    }
  }
};

}  // namespace examples
