#include <set>

#include "ccnn/data/rotate.hpp"
#include "ccnn/io/detail/pair_set.hpp"
#include "ccnn/io/splits/catalogue.hpp"
#include "support/helpers.hpp"
#include "support/listings.hpp"
#include "support/scratch_folder.hpp"

namespace ccnn::testing {
namespace {

using namespace std::string_literals;

TEST_CASE("the folders of CUB, Aircraft and Food-101 load as they are published") {
  ScratchFolder folder;
  for (auto const* const name : {"cub/images/a/1", "cub/images/b/2", "cub/images/b/3",
                                 "air/data/images/01", "air/data/images/02", "air/data/images/03",
                                 "food/images/pho/1", "food/images/pie/2", "food/images/pie/3"})
    folder.write(name + ".jpg"s, "");
  folder.write("cub/images.txt", "1 a/1.jpg\r\n2 b/2.jpg\r\n3 b/3.jpg\r\n");
  folder.write("cub/classes.txt", "1 001.Auk\n2 002.Tern\n");
  folder.write("cub/image_class_labels.txt", "3 2\n1 1\n2 2");
  folder.write("cub/train_test_split.txt", "1 1\n2 0\n3 1\n");
  CHECK(listing(folder.path() / "cub") == "1=001.Auk 3=002.Tern | 2=002.Tern ");
  folder.write("air/data/images_variant_trainval.txt", "01 Cessna 172\n02 F/A-18\n");
  folder.write("air/data/images_variant_test.txt", "03 Cessna 172\n");
  CHECK(listing(folder.path() / "air") == "01=Cessna 172 02=F/A-18 | 03=Cessna 172 ");
  folder.write("food/meta/train.txt", "pho/1\npie/2\n");
  folder.write("food/meta/test.txt", "pie/3\n");
  CHECK(listing(folder.path() / "food") == "1=pho 2=pie | 3=pie ");

  std::filesystem::remove(folder.path() / "food/images/pie/3.jpg");
  check_mentions(message_of<FileError>([&] { return listing(folder.path() / "food"); }),
                 {"pie/3.jpg", "missing"});
}

TEST_CASE("no identity of the gallery reaches training") {
  ScratchFolder folder;
  for (int i = 1; i <= 5; ++i) folder.write(detail::text(i, ".jpg"), "");
  std::string const clean =
      "path,label,split\n1.jpg,a,train\n2.jpg,b,train\n3.jpg,c,gallery\n4.jpg,c,test\n";
  CHECK(listing(folder.write("list.csv", clean)) == "1=a 2=b | 4=c ");
  auto const error_for = [&](char const* row) {
    return message_of<FileError>([&] { return listing(folder.write("list.csv", clean + row)); });
  };
  check_mentions(error_for("5.jpg,c,train\n"), {"\"c\" is trained on"});
  check_mentions(error_for("5.jpg,a,test\n"), {"5.jpg", "no gallery image"});
}

/// Three folds, each with two people, a matched pair and a mismatched one.
std::string write_faces(ScratchFolder& folder) {
  std::string lines;
  for (int fold = 0; fold < 3; ++fold) {
    for (auto const* const name : {"A", "B"}) {
      for (int i = 1; i <= 2; ++i)
        folder.write(detail::text(name, fold, '/', name, fold, "_000", i, ".jpg"), "");
    }
    lines += detail::text('A', fold, "\t1\t2\nA", fold, "\t1\tB", fold, "\t2\n");
  }
  return lines;
}

TEST_CASE("pairs.txt loses no pair however it was saved, and a missing image has its line") {
  ScratchFolder folder;
  std::string const lines = write_faces(folder);
  auto const read = [&](std::string const& text) {
    return read_pairs(folder.write("pairs.txt", text));
  };
  auto const clean = read("3\t1\n" + lines);
  CHECK(clean.pairs.size() == 6);
  CHECK(clean.pairs[3] == PairList::Pair{3, 5, false, 1});
  std::string retyped = "\xef\xbb\xbf";
  for (char const letter : "3\t1\n\n" + lines)
    retyped += letter == '\n' ? " \r\n" : letter == '\t' ? "  " : std::string(1, letter);
  CHECK(read(retyped).pairs == clean.pairs);
  CHECK(read(lines).pairs == clean.pairs);
  auto const error_for = [&](std::string const& text) {
    return message_of<FileError>([&] { return read(text); });
  };
  check_mentions(error_for(lines + "B2 1 3\n"), {"line 7", "B2_0003.jpg"});
  check_mentions(error_for("4 1\n" + lines), {"cut short"});
  for (char const* const count : {"1\n", "3\n", "6\n"})
    CHECK(read(count + lines).pairs == clean.pairs);
  check_mentions(error_for("30\n" + lines), {"6 pairs", "says 30"});
  check_mentions(error_for("3\n" + lines.substr(0, lines.rfind("A2"))), {"5 pairs", "says 3"});
}

TEST_CASE("no test pair reaches training or validation") {
  ScratchFolder folder;
  auto const list = read_pairs(folder.write("pairs.txt", write_faces(folder)));
  ImageSet images{Tensor<std::uint8_t, 4>({std::ssize(list.paths), 1, 1, 1}), {}};
  std::iota(images.pixels.data(), images.pixels.data() + images.size(), 0);
  for (int fold = 0; fold < list.folds; ++fold) {
    auto const data = split_pairs(list, images, fold, 1);
    std::set<std::pair<int, int>> seen;
    for (auto const* const set : {&data.train, &data.validation, &data.test}) {
      REQUIRE(set->labels == std::vector{1, 0});
      for (Index n = 0; n < 2; ++n) seen.emplace(set->pixels(n, 0, 0, 0), set->pixels(n, 0, 0, 1));
    }
    CHECK(seen.size() == list.pairs.size());
    CHECK(data.test.pixels(0, 0, 0, 0) == 3 * fold);
  }

  std::string table = "same,path1,path2\n";
  for (std::size_t i = 0; i + 1 < list.paths.size(); ++i) {
    for (std::size_t const flip : {0U, 1U})
      table += detail::text(i % 2, ',', list.paths[i + flip], ',', list.paths[i + 1 - flip], '\n');
  }
  auto const drawn = read_pairs(folder.write("pairs.csv", table));
  for (std::size_t i = 0; i < drawn.pairs.size(); i += 2)
    CHECK((drawn.pairs[i].fold == drawn.pairs[i + 1].fold ||
           drawn.pairs[i].shares_with == drawn.pairs[i + 1].fold));

  auto const twice = folder.write("twice.csv",
                                  "path1,path2,same,fold\n"
                                  "A0/A0_0001.jpg,A0/A0_0002.jpg,1,1\n"
                                  "A0/A0_0002.jpg,A0/A0_0001.jpg,1,2\n");
  check_mentions(message_of<FileError>([&] { return read_pairs(twice); }),
                 {"line 3", "another fold"});
}

TEST_CASE("each occluder hides 5 to 25% of the crop, and all six kinds occur") {
  Shape<3> const shape{32, 32, 1};
  for (std::uint64_t const seed : {0U, 1U, 2U}) {
    Occluders const occluders(shape, seed);
    std::set<std::string> kinds;
    double least = 1;
    double most = 0;
    for (Index trial = 0; trial < 1000; ++trial) {
      Tensor<std::uint8_t, 3> black(shape);
      Tensor<std::uint8_t, 3> white(shape);
      std::fill_n(white.data(), white.size(), 255);
      kinds.insert(occluders.occlude(black, Random(9).fork(trial)));
      occluders.occlude(white, Random(9).fork(trial));
      double showing = 0;
      for (Index i = 0; i < shape.size(); ++i)
        showing += (white.data()[i] - black.data()[i]) / 255.0;
      least = std::min(least, 1 - showing / 1024);
      most = std::max(most, 1 - showing / 1024);
    }
    CHECK(kinds.size() == 6);
    CHECK(least >= 0.05);
    CHECK(most <= 0.25);
  }
}

TEST_CASE("an image's view is the angle that it was turned by") {
  ImageSet set{Tensor<std::uint8_t, 4>({16, 2, 2, 1}), std::vector<std::int32_t>(16)};
  for (Index n = 0; n < 16; ++n) set.pixels(n, 0, 0, 0) = 1;
  rotate_at_random(set, Random(1));
  std::map<std::string, Index> const corners{{"0", 0}, {"90", 2}, {"180", 3}, {"270", 1}};
  for (Index n = 0; auto const& view : set.views)
    CHECK(set.pixels.data()[4 * n++ + corners.at(view)] == 1);
  CHECK(std::set(set.views.begin(), set.views.end()).size() == 4);
}

}  // namespace
}  // namespace ccnn::testing
