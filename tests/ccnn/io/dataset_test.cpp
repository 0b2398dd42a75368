#include "ccnn/io/dataset.hpp"

#include "support/helpers.hpp"
#include "support/scratch_folder.hpp"

namespace ccnn::testing {
namespace {

using namespace std::string_literals;

constexpr DatasetOptions one_pixel{.format = {.size = 1}};

std::string grey_image(int level) {
  return "P5 20 20 255\n" + std::string(400, static_cast<char>(level));
}

/// Each image as its class and its grey level.
std::string describe(Dataset const& data, ImageSet const& set) {
  std::string text;
  for (Index i = 0; std::int32_t const label : set.labels) {
    text += detail::text(data.classes.at(static_cast<std::size_t>(label)), '=',
                         int{set.pixels(i++, 0, 0, 0)}, ' ');
  }
  return text;
}

TEST_CASE("class folders map by name, and clutter is neither a class nor an image") {
  ScratchFolder folder;
  for (int level = 1; auto const* name : {"train/a/1.pgm", "train/b/deep/1.PGM",
                                          "train/ç c/é 1.pgm", "test/a/1.pgm", "test/ç c/1.pgm"}) {
    folder.write(name, grey_image(level++));
  }
  for (auto const* name : {".DS_Store", "train/a/._1.jpg", "train/.ipynb_checkpoints/1.png",
                           "train/a/Thumbs.db", "train/notes.txt", "train/__MACOSX/a/1.jpg"}) {
    folder.write(name, "clutter");
  }
  auto const data = read_dataset(folder.path(), one_pixel);
  CHECK(describe(data, data.train) == "a=1 b=2 ç c=3 ");
  CHECK(describe(data, data.test) == "a=4 ç c=5 ");

  folder.write("eval/a/1.pgm", grey_image(0));
  check_mentions(message_of<FileError>([&] { return read_dataset(folder.path()); }),
                 {"eval", "name it val or test"});
  std::filesystem::remove_all(folder.path() / "eval");
  folder.write("test/d/1.pgm", grey_image(0));
  check_mentions(message_of<FileError>([&] { return read_dataset(folder.path()); }),
                 {"test/d/1.pgm", "no training image"});
}

TEST_CASE("data with no split gets a seeded one, with each class in each part and no image twice") {
  ScratchFolder folder;
  for (int i = 0; i < 30; ++i)
    folder.write(detail::text(i < 20 ? "car/" : "train/", i, ".pgm"), grey_image(i));
  auto const read = [&](std::uint64_t seed) {
    return read_dataset(folder.path(), {one_pixel.format, 0.25, seed});
  };
  auto const data = read(1);
  CHECK(data.test.labels == std::vector<std::int32_t>{0, 0, 0, 0, 1, 1});
  CHECK(data.validation.labels == data.test.labels);
  std::vector<int> seen(30);
  for (auto const* set : {&data.train, &data.validation, &data.test}) {
    for (Index i = 0; i < set->size(); ++i) ++seen.at(set->pixels(i, 0, 0, 0));
  }
  CHECK(seen == std::vector<int>(30, 1));
  CHECK(describe(data, data.test) == describe(data, read(1).test));
  CHECK(describe(data, data.test) != describe(data, read(2).test));
}

TEST_CASE("a manifest reads the same however it was saved") {
  ScratchFolder folder;
  for (int i = 1; i <= 3; ++i) folder.write(detail::text("in/", i, ".pgm"), grey_image(i));
  std::string const clean =
      "path,label,split\nin/1.pgm,a,train\nin/2.pgm,\"b,\"\"c\",train\nin/3.pgm,a,test\n";
  std::string utf16 = "\xff\xfe";
  for (char const letter : clean) utf16 += {letter, '\0'};
  for (
      std::string const& text :
      {clean, utf16, "\xef\xbb\xbf" + clean + ",,\n\n",
       "My photos\r\n\r\nSplit; LABEL ;Path\r\nTrain;a;in\\1.pgm\r\ntrain; \"b,\"\"c\" ;in\\2.pgm\r\n;;\r\ntest;a;in\\3.pgm"s,
       "\"path\"\tlabel\tsplit\t\rin/1.pgm\ta\ttrain\t\rin/2.pgm\tb,\"c\ttrain\rin/3.pgm\ta\ttest\r"s}) {
    auto const data = read_dataset(folder.write("list.csv", text), one_pixel);
    CHECK(describe(data, data.train) + describe(data, data.test) == "a=1 b,\"c=2 a=3 ");
  }
}

TEST_CASE("a bad manifest is refused with the line and the cause") {
  ScratchFolder folder;
  folder.write("1.pgm", grey_image(1));
  auto const error_for = [&](std::string const& text) {
    return message_of<FileError>([&] { return read_dataset(folder.write("list.csv", text)); });
  };
  check_mentions(error_for(""), {"list.csv", "empty"});
  check_mentions(error_for("1.pgm,a\n"), {"no header"});
  check_mentions(error_for("path,label\n"), {"no images"});
  check_mentions(error_for("path,label\n1.pgm,a\n2.pgm,b\n"), {"line 3", "2.pgm"});
  check_mentions(error_for("path,label\n1.pgm\n"), {"line 2", "label is missing"});
  check_mentions(error_for("path,label\n1.pgm,a,b\n"), {"line 2", "3 cells"});
  check_mentions(error_for("path,label\n1.pgm,\"a\n1.pgm,b\n"), {"line 2", "quote"});
  check_mentions(error_for("path,label,split\n1.pgm,a,tset\n"), {"line 2", "tset"});
  check_mentions(error_for("path,label,split\n1.pgm,a,train\n./1.pgm,a,test\n"),
                 {"line 3", "another split"});
  check_mentions(error_for("path,label\n1.pgm,a\n"), {"only the class"});
  check_mentions(message_of<FileError>([&] { return read_dataset(folder.path() / "absent"); }),
                 {"absent", "No such file"});
}

TEST_CASE("an image that is empty, cut short or huge is an error that names it") {
  ScratchFolder folder;
  Tensor<std::uint8_t, 3> target(ImageFormat{}.shape());
  auto const error_for = [&](std::string const& bytes) {
    return message_of<FileError>([&] { read_image(folder.write("x.pgm", bytes), {}, target); });
  };
  check_mentions(error_for(""), {"x.pgm", "empty"});
  check_mentions(error_for(grey_image(1).substr(0, 300)), {"x.pgm", "cannot be decoded"});
  check_mentions(error_for("P5 30000 30000 255\n."), {"x.pgm", "limit"});
}

TEST_CASE("preprocessing crops the centre, averages, and takes the luma") {
  auto const row =
      filled<std::uint8_t>(Shape{6, 3}, {9, 9, 9, 9, 9, 9, 200, 0, 0, 200, 0, 0, 9, 9, 9, 9, 9, 9});
  Tensor<std::uint8_t, 3> grey({2, 2, 1});
  preprocess(row.view().repeated(2), {.size = 2}, grey);
  CHECK(largest(grey - 60.0) == 0);

  auto const steps = filled<std::uint8_t>(Shape{2, 2, 1}, {0, 100, 40, 60});
  Tensor<std::uint8_t, 3> colour({1, 1, 3});
  preprocess(steps, {.size = 1, .channels = 3}, colour);
  CHECK(largest(colour - 50.0) == 0);
}

TEST_CASE("IDX files load, and one cut short is refused") {
  ScratchFolder folder;
  std::string const images = "\0\0\x08\x03\0\0\0\x02\0\0\0\x01\0\0\0\x01\x07\x09"s;
  folder.write("train-images-idx3-ubyte", images);
  folder.write("t10k-images-idx3-ubyte", images.substr(0, images.size() - 2) + "\x08\x09");
  for (std::string const part : {"train", "t10k"})
    folder.write(part + "-labels-idx1-ubyte", "\0\0\x08\x01\0\0\0\x02\x01\0"s);
  auto const data = read_dataset(folder.path(), one_pixel);
  CHECK(describe(data, data.train) == "1=7 0=9 ");
  CHECK(describe(data, data.test) == "1=8 ");  // The other is a copy.
  folder.write("t10k-images-idx3-ubyte", images.substr(0, images.size() - 1));
  check_mentions(message_of<FileError>([&] { return read_dataset(folder.path()); }),
                 {"t10k-images", "cut short"});
}

}  // namespace
}  // namespace ccnn::testing
