#include "ccnn/backend/cpu/cpu.hpp"
#include "ccnn/io/arrays/npy.hpp"
#include "grassmann/io/subspace_store.hpp"
#include "support/arrays.hpp"
#include "support/helpers.hpp"
#include "support/scratch_folder.hpp"

namespace ccnn::testing {
namespace {

TEST_CASE("an npy file that is written in portions appears whole or not at all") {
  ScratchFolder folder;
  auto const path = folder.write("array.npy", "earlier");
  auto const values = filled<float>(Shape{6}, {0, 1, 2, 3, 4, 5});
  {
    NpyWriter<float> abandoned(path, {3, 2});
    abandoned.append(values.view().slice(0, 0, 4));
    check_mentions(message_of<ShapeError>([&] { abandoned.append(values); }), {"room for 2"});
    check_mentions(message_of<ShapeError>([&] { abandoned.commit(); }), {"2 more"});
  }
  CHECK(detail::read_file(path, 100) == "earlier");
  CHECK(std::distance(std::filesystem::directory_iterator(folder.path()), {}) == 1);

  NpyWriter<float> writer(path, {3, 2});
  writer.append(values.view().slice(0, 0, 1));
  NpyWriter<float>(path, {0}).commit();  // Another writer comes and goes meanwhile.
  writer.append(values.view().slice(0, 1, 5));
  writer.commit();
  NpyFile file(path);
  Tensor<float, 1> rows(Shape{4});
  file.read_rows(1, 2, rows.view());
  CHECK(difference(rows, values.view().slice(0, 2, 4)) == 0);
  check_mentions(message_of<ShapeError>([&] { file.read_rows(2, 2, rows.view()); }),
                 {"array.npy", "from row 2"});
}

TEST_CASE("a store that is opened only to add knows its items by name and subspace") {
  Cpu backend;
  ScratchFolder folder;
  std::filesystem::copy(CCNN_TEST_MODELS "/version1/store", folder.path());
  grassmann::SubspaceStore store(backend, folder.path(), grassmann::StoreUse::add_only);
  auto const bases = filled<float>(Shape{2, 2, 1}, {0.6F, 0.8F, 0, 1});
  std::vector<grassmann::StoredItem> const items{{"caf\xe9", "same"}, {"caf\xe9", "edited"}};
  CHECK(store.add(items, bases) == 1);
  CHECK(store.add(items, bases) == 0);
  check_mentions(message_of([&] { static_cast<void>(store.item(0)); }), {"add_only"});

  grassmann::SubspaceStore const whole(backend, folder.path());
  REQUIRE(whole.size() == 3);
  CHECK(whole.item(2).label == "edited");
}

TEST_CASE("a store holds an item once, under the last label that it was given") {
  Cpu backend;
  auto const bases = filled<float>(Shape{3, 2, 1}, {1, 0, 0, 1, 1, 0});
  for (auto const use : {grassmann::StoreUse::add_only, grassmann::StoreUse::search_and_add}) {
    ScratchFolder const folder;
    grassmann::SubspaceStore store(backend, folder.path(), use);
    auto const saved_labels = [&] {
      grassmann::SubspaceStore const saved(backend, folder.path());
      return detail::text(saved.size(), saved.item(0).label, saved.item(1).label);
    };
    CHECK(store.add({{"a", "x"}, {"b", "y"}, {"a", "z"}}, bases) == 2);
    CHECK(saved_labels() == "2zy");
    CHECK(store.add({{"a", ""}, {"b", "w"}, {"a", ""}}, bases) == 0);
    CHECK(saved_labels() == "2zw");
  }
}

TEST_CASE("an npy file that is written to while it is open is refused") {
  ScratchFolder const folder;
  auto const path = folder.path() / "a.npy";
  std::vector<float> values{1, 2};
  auto const write_long_ago = [&] {
    write_npy<float>(path, view_of(values), {2});
    last_write_time(path, last_write_time(path) - std::chrono::hours(1));
  };
  write_long_ago();
  NpyFile replaced(path);
  values[1] = 3;
  write_long_ago();
  CHECK(replaced.read<float>()(1) == 2);

  NpyFile edited(path);
  std::fstream(path, std::ios::in | std::ios::out | std::ios::ate).seekp(-1, std::ios::end).put(0);
  CHECK_THROWS_AS(static_cast<void>(edited.read<float>()), FileError);
}

}  // namespace
}  // namespace ccnn::testing
