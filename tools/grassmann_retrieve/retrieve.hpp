// Pools images or feature maps, and adds them to a store or searches it with them.
#pragma once

#include "ccnn/eval/stopwatch.hpp"
#include "grassmann/io/search.hpp"
#include "grassmann/recipes/extractor.hpp"
#include "support/data.hpp"
#include "support/progress.hpp"

namespace tools {

struct Retrieve {
  struct Result : grassmann::SearchResults {
    Index added = 0;
    Index stored = 0;
  };

  bool adds = false;
  std::filesystem::path folder;
  grassmann::ExtractorOptions extractor;
  Index top = 5;
  int readers = 1;
  std::vector<grassmann::StoredItem> items;
  std::vector<std::filesystem::path> images;  ///< Of the items, unless they are `maps`.
  ccnn::View<float const, 3> maps;

  template <ccnn::Backend B>
  Result run(B& backend) const {
    grassmann::SubspaceStore<B> store(backend, folder);
    if (!adds && store.size() == 0) {
      throw ccnn::FileError(folder.string() +
                            ": there is no store here; make one with grassmann_retrieve add");
    }
    if (images.empty()) {
      Index const rank = extractor.rank.value_or(store.size() > 0 ? store.shape()[1] : 16);
      return use(store, [&](Index first, Index count) {
        auto const part = ccnn::upload(backend, maps.slice(0, first, count));
        ccnn::TensorOn<B, float, 3> bases(backend, part.shape().with(2, rank));
        grassmann::top_subspace(backend, part, bases.view());
        return bases;
      });
    }
    auto const model = grassmann::Extractor<B>::of_store(backend, store, extractor);
    auto const source = open_images(images, model.format);
    ccnn::Stopwatch watch;
    return use(store, [&](Index first, Index count) {
      auto part = ccnn::Selection::all(count);
      for (Index& row : part.rows) row += first;
      auto bases = model.pool(backend, *source, part, readers);
      watch.lap();
      show_progress({"image", first + count, source->size(), watch.total_seconds()});
      return bases;
    });
  }

 private:
  /// pool(first, count) gives the subspaces of these items.
  template <ccnn::Backend B>
  Result use(grassmann::SubspaceStore<B>& store, auto const& pool) const {
    constexpr Index chunk = 256;  // The items that are saved or searched for together.
    Result result;
    for (Index first = 0; first < std::ssize(items); first += chunk) {
      Index const count = std::min(chunk, std::ssize(items) - first);
      auto const bases = pool(first, count);
      std::vector const part(items.begin() + first, items.begin() + first + count);
      if (adds) {
        result.added += store.add(part, bases);
      } else {
        grassmann::search(store, part, bases, top, result);
      }
    }
    result.stored = store.size();
    return result;
  }
};

}  // namespace tools
