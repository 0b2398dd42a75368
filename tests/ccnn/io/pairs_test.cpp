// Pairs from people's folders, from two lists, and from CSV files as pandas writes them.
#include <array>
#include <set>

#include "ccnn/io/detail/pair_set.hpp"
#include "support/helpers.hpp"
#include "support/listings.hpp"
#include "support/scratch_folder.hpp"

namespace ccnn::testing {
namespace {

void write_person(ScratchFolder& folder, std::string const& name, Index photos) {
  for (Index i = 1; i <= photos; ++i) {
    auto const file =
        detail::text(name, '/', name, '_', std::setfill('0'), std::setw(4), i, ".jpg");
    folder.write(file, file);
  }
}

/// The images that are trained, validated and tested on, by their rows. None may be on two sides.
std::array<std::set<int>, 3> images_by_side(PairList const& list, int fold, int validation_folds) {
  ImageSet images{Tensor<std::uint8_t, 4>({std::ssize(list.paths), 1, 1, 1}), {}};
  std::iota(images.pixels.data(), images.pixels.data() + images.size(), 0);
  auto const data = split_pairs(list, images, fold, validation_folds);
  std::array<std::set<int>, 3> sides;
  std::map<ImageId, std::size_t> side_of;
  for (std::size_t side = 0; auto const* const set : {&data.train, &data.validation, &data.test}) {
    sides[side].insert(set->pixels.data(), set->pixels.data() + set->pixels.size());
    for (int const row : sides[side])
      CHECK(side_of.emplace(image_id(list.paths.data()[row]), side).first->second == side);
    ++side;
  }
  return sides;
}

TEST_CASE("no image is on two sides of a fold, drawn or given, however the pairs are linked") {
  ScratchFolder folder;
  constexpr Index count = 90;  // Of images, three to a person. The last person's are copies.
  for (Index i = 0; i < count; ++i) folder.write(detail::text(i, ".jpg"), detail::text(i % 87));
  for (Index trial = 0; trial < 8; ++trial) {
    Random const random(static_cast<std::uint64_t>(trial));
    bool const has_folds = trial % 4 == 3;
    std::string table = has_folds ? "path1,path2,same,fold\n" : "path1,path2,same\n";
    std::set<std::pair<Index, Index>> pairs;
    for (Index i = 0; i < 20 + 25 * trial; ++i) {
      Index const a = random.below(count, 2 * i);
      Index const b = i % 2 == 0 ? a / 3 * 3 + (a + 1) % 3 : random.below(count, 2 * i + 1);
      if (!pairs.insert(std::minmax(a, b)).second) continue;
      table += detail::text(a, ',', b, ',', a / 3 == b / 3,
                            has_folds ? detail::text(',', a / 30) : "", '\n');
    }
    auto const list = read_pairs(folder.write("pairs.csv", table), 1);
    REQUIRE(list.folds >= 3);
    for (int fold = 0; fold < list.folds; ++fold) {
      auto const sides = images_by_side(list, fold, fold % 2);
      CHECK((has_folds || (!sides[0].empty() && sides[2].size() >= 3)));
    }
    ImageSet const images{Tensor<std::uint8_t, 4>({std::ssize(list.paths), 1, 1, 1}), {}};
    CHECK(split_pairs(list, images, std::nullopt).train.size() == std::ssize(pairs));
  }
}

TEST_CASE("pairs are drawn within the splits that people's folders have") {
  ScratchFolder folder;
  for (std::string const split : {"train", "val", "test"}) {
    for (Index i = 0; i < 12; ++i) {
      auto const file = detail::text(split, '/', split, i / 3, '/', i, ".jpg");
      folder.write(file, file);
    }
  }
  auto const list = read_pairs(folder.path());
  std::string table = "path1,path2,same\n";
  for (auto const& pair : list.pairs)
    table += detail::text(list.paths.data()[pair.first], ',', list.paths.data()[pair.second], ',',
                          pair.same, '\n');
  CHECK(images_by_side(read_pairs(folder.write("pairs.csv", table)), 0, 0)[2].size() == 12);
  auto const sides = images_by_side(list, 0, 0);
  CHECK(Shape{list.test_folds(), sides[0].size(), sides[2].size()} == Shape{1, 12, 12});
  for (auto const& [side, split] : {std::pair{0U, "train"}, {2U, "test"}}) {
    for (int const row : sides[side])
      CHECK(list.paths.data()[row].parent_path().parent_path().filename() == split);
  }
}

TEST_CASE("listed pairs in a folder that may be a split are refused, but a person may be Val") {
  ScratchFolder folder;
  auto const read = [&](std::vector<std::string> const& places) {
    std::string table = "path1,path2,same\n";
    for (auto const& place : places) {
      for (char const* const name : {"/1.jpg", "/2.jpg"}) folder.write(place + name, place + name);
      table += detail::text(place, "/1.jpg,", place, "/2.jpg,1\n");
    }
    return read_pairs(folder.write("pairs.csv", table));
  };
  for (auto const& places : std::vector<std::vector<std::string>>{{"train/a", "holdout/b"},
                                                                  {"train/a", "unseen/b"},
                                                                  {"people/a", "val_people/b"},
                                                                  {"images", "eval"}})
    check_mentions(message_of<FileError>([&] { return read(places); }), {"may be another split"});
  CHECK(read({"Ann_Lee", "Val_Doe", "Val_Roe"}).folds_were_drawn);
  check_mentions(all_said(read({"train/a", "val/b", "val/c", "test/d"}).notes),
                 {"The 2 of other splits are left out"});
}

TEST_CASE("drawn pairs are balanced, rightly labelled and distinct, with no person in two folds") {
  for (Index trial = 0; trial < 12; ++trial) {
    ScratchFolder folder;
    Random const random(static_cast<std::uint64_t>(trial));
    for (Index person = 0; person < 4 + 3 * trial; ++person)
      write_person(folder, detail::text('p', person),
                   (person < 2 ? 2 : 1) + random.below(person % 2 == 0 ? 20 : 2, person));
    for (char const* const name : {"p0/group.jpg", "p1/group.jpg"}) folder.write(name, "both");
    auto const list = read_pairs(folder.path(), 1);
    check_mentions(all_said(list.notes), {"group.jpg: this image is left out"});

    std::map<std::filesystem::path, int> folds;
    std::map<std::pair<int, bool>, Index> counts;
    std::set<std::pair<Index, Index>> seen;
    for (auto const& pair : list.pairs) {
      auto const person = [&](Index image) { return list.paths.data()[image].parent_path(); };
      REQUIRE(pair.same == (person(pair.first) == person(pair.second)));
      REQUIRE(pair.first != pair.second);
      REQUIRE(seen.insert(std::minmax(pair.first, pair.second)).second);
      for (Index const image : {pair.first, pair.second})
        REQUIRE(folds.emplace(person(image), pair.fold).first->second == pair.fold);
      ++counts[{pair.fold, pair.same}];
    }
    REQUIRE(std::ssize(counts) == 2 * list.folds);
    for (int fold = 0; fold < list.folds; ++fold)
      CHECK(counts[{fold, true}] == counts[{fold, false}]);
    CHECK(list.pairs.size() <= 6 * list.paths.size());
    CHECK(read_pairs(folder.path(), 1).pairs == list.pairs);
    CHECK(read_pairs(folder.path(), 2).pairs != list.pairs);
  }
}

TEST_CASE("LFW's two development lists are a training and a test list") {
  ScratchFolder folder;
  for (char const* const name : {"A", "B", "C", "D"}) write_person(folder, name, 2);
  auto const train =
      folder.write("pairsDevTrain.txt", "2\nA\t1\t2\nB\t1\t2\nA\t1\tB\t1\nA\t2\tB\t2\n");
  auto const test = folder.write("pairsDevTest.txt", "1\nC\t1\t2\nC\t1\tD\t1\n");
  for (auto const& path : {folder.path(), train, test}) {
    auto const list = read_pairs(path);
    ImageSet const images{Tensor<std::uint8_t, 4>({std::ssize(list.paths), 1, 1, 1}), {}};
    auto const data = split_pairs(list, images, 0);
    CHECK(Shape{list.test_folds(), data.train.size(), data.test.size()} == Shape{1, 4, 2});
    CHECK(list.paths.data()[list.pairs[0].first].stem() == "C_0001");
    CHECK(list.notes.warnings.empty());
  }
  folder.write("pairsDevTest.txt", "C 1 2\nC 1 A 1\nC 1 D 1\n");
  check_mentions(all_said(read_pairs(train).notes), {"1 pair (not scored", "A_0001"});
  CHECK(images_by_side(read_pairs(train), 0, 0)[2].size() == 3);
  folder.write("pairsDevTest.txt", "2\nC 1 2\nD 1 2\nC 1 D 1\n");
  check_mentions(message_of<FileError>([&] { return read_pairs(train); }),
                 {"pairsDevTest", "cut short"});
}

TEST_CASE("a CSV file of pairs takes numbers as pandas writes them, and names an empty cell") {
  ScratchFolder folder;
  for (char const* const name : {"a.jpg", "b.jpg", "c.jpg"}) folder.write(name, name);
  create_symlink(folder.path() / "a.jpg", folder.path() / "link.jpg");
  auto const read = [&](std::string const& text) {
    return read_pairs(folder.write("pairs.csv", text));
  };
  std::string const clean = "path1,path2,same,fold\na.jpg,b.jpg,1,0\na.jpg,c.jpg,0,1\n";
  CHECK(read(",image_1,image_2,label,fold\n0,a,b,1.0,0.0\n1,a,c,0.0,1.0e+00").pairs ==
        read(clean).pairs);
  auto const given =
      read("path1,path2,same,part\na,b,1,train\na,c,0,train\nb,c,1,test\nc,c,0,test");
  CHECK((given.has_test_list && given.pairs[1] == PairList::Pair{2, 2, false, 0, 0}));
  auto const error_for = [&](char const* row) {
    return message_of<FileError>([&] { return read(clean + row); });
  };
  check_mentions(error_for("b.jpg,c.jpg,1,"), {"line 4", "column \"fold\""});
  check_mentions(error_for("b.jpg,link.jpg,1,1"), {"line 4", "line 2", "another fold"});
  check_mentions(error_for("b.jpg,a.jpg,0,0"), {"line 4", "line 2", "other answer"});
}

}  // namespace
}  // namespace ccnn::testing
