// Pools images or feature maps, and adds them to a store or searches it with them. Or removes
// items.
#pragma once

#include "ccnn/core/detail/stopwatch.hpp"
#include "ccnn/io/image_files.hpp"
#include "grassmann/io/feature_maps.hpp"
#include "grassmann/io/search.hpp"
#include "grassmann/recipes/extractor.hpp"
#include "support/options.hpp"
#include "support/progress.hpp"

namespace tools {

struct Retrieve {
  struct Result : grassmann::SearchResults {
    Index added = 0;
    Index removed = 0;
    Relabelled relabelled{};
    Index stored = 0;
  };

  bool adds = false;
  bool replaces = false;  ///< As it adds.
  /// If it is set, it picks the items to remove, and nothing else is done.
  std::function<bool(grassmann::StoredItem const&)> is_unwanted;
  std::function<bool(grassmann::StoredItem const&)> is_outdated;  ///< For replacing.
  std::filesystem::path folder;
  grassmann::ExtractorOptions extractor;
  Index top = 5;
  std::function<bool(grassmann::StoredItem const&, grassmann::StoredItem const&)> is_copy;
  int readers = 1;
  Index item_count = 0;
  std::function<grassmann::StoredItem(Index)> item_at;
  std::vector<std::filesystem::path> images;  ///< Of the items, unless they are `maps`.
  std::unique_ptr<grassmann::FeatureMapFile<>> maps;

  template <ccnn::Backend B>
  Result run(B& backend) const {
    using grassmann::StoreUse;
    grassmann::SubspaceStore<B> store(
        backend, folder, adds || is_unwanted ? StoreUse::add_only : StoreUse::search_and_add);
    if (!adds && store.size() == 0) {
      throw ccnn::FileError(
          folder.string() +
          ": there is no store here, or it is empty; fill one with grassmann_retrieve add");
    }
    if (is_unwanted) return {{}, 0, store.remove(is_unwanted), {}, store.size()};
    if (maps) {
      Index const rank = extractor.rank.value_or(store.size() > 0 ? store.shape()[1] : 16);
      ccnn::TensorOn<B, float, 3> room(
          backend, ccnn::Shape{std::min(item_count, items_per_store_file), maps->shape()[1], rank});
      return use(store, [&](Index first, Index count) {
        auto const bases = room.view().slice(0, 0, count);
        maps->pool(backend, first, bases);
        return bases;
      });
    }
    auto const model = grassmann::Extractor<B>::of_store(backend, store, extractor);
    std::vector<ccnn::ImageId> ids;
    ids.reserve(images.size());
    for (Index i = 0; i < item_count; ++i) ids.push_back(item_at(i).image);
    ccnn::ImageFiles const source(images, model.format, std::move(ids));
    Stopwatch watch;
    return use(store, [&](Index first, Index count) {
      auto part = ccnn::Selection::all(count);
      for (Index& row : part.rows) row += first;
      auto bases = model.pool(backend, source, part, readers);
      watch.lap();
      show_progress({"image", first + count, source.size(), watch.total_seconds()});
      return bases;
    });
  }

 private:
  /// pool(first, count) gives the subspaces of these items.
  template <ccnn::Backend B>
  Result use(grassmann::SubspaceStore<B>& store, auto const& pool) const {
    Result result;
    if (adds) {
      Index const before = store.size();
      result.added = replaces ? store.replace(item_count, item_at, pool, is_outdated).added
                              : store.add_in_portions(item_count, item_at, pool);
      result.removed = before + result.added - store.size();
    } else {
      for (Index first = 0; first < item_count; first += items_per_store_file) {
        Index const count = std::min(items_per_store_file, item_count - first);
        auto const bases = pool(first, count);
        std::vector<grassmann::StoredItem> queries;
        for (Index i = first; i < first + count; ++i) queries.push_back(item_at(i));
        grassmann::search(store, queries, bases, top, result, is_copy);
      }
    }
    result.relabelled = store.relabelled();
    result.stored = store.size();
    return result;
  }
};

}  // namespace tools
