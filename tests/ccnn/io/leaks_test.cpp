// No image is on both sides of a split, and no class is lost, without a word.
#include <set>

#include "ccnn/io/splits/detail/make_catalogue.hpp"
#include "support/helpers.hpp"
#include "support/listings.hpp"
#include "support/scratch_folder.hpp"

namespace ccnn::testing {
namespace {

/// Each file holds its own name, and so is like no other.
void write_distinct(ScratchFolder& folder, std::vector<std::string> const& names) {
  for (auto const& name : names) folder.write(name, name);
}

std::string refusal_of(std::filesystem::path const& path) {
  return message_of<FileError>([&] { return survey_dataset(path); });
}

TEST_CASE("an image's identity is its bytes, and is the same in every release") {
  ScratchFolder folder;
  std::string bytes(2'100'000, 'x');
  ImageId const whole = image_id(folder.write("a.jpg", bytes));
  CHECK(whole == 0xd05aad61217407db);
  CHECK(image_id(folder.write("b/c.png", bytes)) == whole);
  std::set<ImageId> ids{whole, image_id(folder.write("a.jpg", bytes + '\0')),
                        image_id(folder.write("empty.jpg", "")),
                        image_id(folder.write("void.jpg", ""))};
  for (std::size_t const at : {0U, 31U, 32U, 1U << 20, 2'099'999U}) {
    bytes[at] = 'y';
    ids.insert(image_id(folder.write("a.jpg", bytes)));
  }
  CHECK(ids.size() == 9);
}

TEST_CASE("repeats, links and copies of an image are never on both sides of a drawn split") {
  ScratchFolder folder;
  std::string text = "path,label\n";
  for (int i = 0; i < 20; ++i) {
    auto const file = folder.write(detail::text(i, ".jpg"), detail::text(i));
    folder.write(detail::text("copy", i, ".jpg"), detail::text(i));
    create_symlink(file, folder.path() / detail::text("link", i, ".jpg"));
    for (std::string const& start : {std::string(), std::string(), folder.path().string() + '/',
                                     std::string("copy"), std::string("link")})
      text += detail::text(start, i, ".jpg,", i == 0 && start == "copy" ? 1 : i % 2, '\n');
  }
  for (std::uint64_t seed = 0; seed < 10; ++seed) {
    auto const data =
        survey_dataset(folder.write("list.csv", text), {.validation = 0.25, .seed = seed});
    std::map<std::string, Selection const*> sides;
    for (auto const* const set : {&data.train, &data.validation, &data.test}) {
      for (Index const row : set->rows)
        CHECK(sides.emplace(detail::read_file(data.paths.data()[row], 9), set).first->second ==
              set);
    }
    CHECK(sides.at("0") == &data.train);
    CHECK(Shape{data.train.size(), data.validation.size(), data.test.size()} == Shape{60, 20, 20});
    check_mentions(all_said(data.notes), {"79 images are a copy", "another label", "copy0.jpg"});
  }
}

TEST_CASE("in a given split, one file on both sides is refused and copies are left out") {
  ScratchFolder folder;
  write_distinct(folder, {"train/a/1.jpg", "train/b/2.jpg"});
  create_directory_symlink(folder.path() / "train", folder.path() / "test");
  check_mentions(refusal_of(folder.path()), {"train/a/1.jpg", "test/a/1.jpg", "one file"});
  check_mentions(
      refusal_of(folder.write("list.csv", "path,label,split\ntrain/a/1.jpg,a,train\n" +
                                              folder.path().string() + "/train/a/1.jpg,a,test")),
      {"line 2", "line 3", "another split"});
  remove(folder.path() / "test");
  copy(folder.path() / "train", folder.path() / "test", std::filesystem::copy_options::recursive);
  check_mentions(refusal_of(folder.path()), {"every test image is a copy"});
  write_distinct(folder, {"test/b/3.jpg", "val/a/4.jpg"});
  folder.write("val/b/5.jpg", "test/b/3.jpg");
  auto const data = survey_dataset(folder.path());
  CHECK(listing(folder.path()) == "1=a 2=b | 3=b ");
  CHECK(listing(data, data.validation, data.classes) == "4=a ");
  check_mentions(all_said(data.notes),
                 {"3 files (a copy of one in another split)", "test/a/1.jpg"});
  remove(folder.path() / "test/a/1.jpg");
  create_hard_link(folder.path() / "train/a/1.jpg", folder.path() / "test/a/1.jpg");
  check_mentions(refusal_of(folder.path()), {"one file"});
}

TEST_CASE("one file under two labels is refused with both lines") {
  ScratchFolder folder;
  write_distinct(folder, {"1.jpg", "2.jpg"});
  check_mentions(
      refusal_of(folder.write("list.csv", "path,label\n1.jpg,cat\n2.jpg,dog\n./1.jpg,dog")),
      {"line 2", "line 4", R"("cat" and "dog")"});
}

TEST_CASE("a class folder that yields no image is named, whatever the reason") {
  ScratchFolder folder;
  write_distinct(folder, {"a/1.jpg", "a/2.jpg", "b/1.jpg", "scans/1.dcm", "scans/2", "shy/.1.jpg",
                          ".22/1.jpg", ".ipynb_checkpoints/1.jpg", ".git/HEAD"});
  create_directory(folder.path() / "empty");
  create_symlink(folder.path() / "unmounted", folder.path() / "far");
  auto const notes = survey_dataset(folder.path()).notes;
  check_mentions(all_said(notes),
                 {"scans: this class folder yields no image, with 2 files",
                  "shy: this class folder yields no image, with 1 file",
                  "empty: this class folder yields no image, with 0 files", "far: this link",
                  ".22: this folder is hidden", "nothing of \"b\""});
  CHECK(notes.warnings.size() == 6);
  remove_all(folder.path() / "b");
  check_mentions(refusal_of(folder.path()), {"only the class", "scans"});
}

TEST_CASE("top folders that are named as splits are never classes") {
  for (auto const& [train, test] : std::vector<std::pair<std::string, std::string>>{
           {"seg_train", "seg_test"},
           {"seg_train/seg_train", "seg_test/seg_test"},
           {"train_images", "test_images"},
           {"TrainSet", "ValidationSet"},
           {"train_data", "test"}}) {
    ScratchFolder folder;
    write_distinct(folder, {"deep/" + train + "/a/1.jpg", "deep/" + train + "/b/2.jpg",
                            "deep/" + test + "/b/3.jpg", "deep/seg_pred/seg_pred/4.jpg",
                            "flat/" + train + "/1.jpg", "flat/" + train + "/2.jpg",
                            "flat/" + test + "/3.jpg"});
    CHECK(listing(folder.path() / "deep") == "1=a 2=b | 3=b ");
    check_mentions(all_said(survey_dataset(folder.path() / "deep").notes),
                   {"seg_pred: this folder"});
    CHECK(list_files({folder.path() / "deep"}).size() == 4);
    for (auto const& image : list_files({folder.path() / "deep"}))
      CHECK(std::set<std::string>{"a", "b", "seg_pred"}.contains(image.label));
    folder.write("deep/training_more/b/5.jpg", "5");
    check_mentions(refusal_of(folder.path() / "deep"),
                   {"training_more", test == "test" ? "both be the train split" : "move it away"});
    check_mentions(refusal_of(folder.path() / "flat"),
                   {train == "train_data" ? "may be splits or classes" : "named as a split"});
  }
  ScratchFolder folder;
  write_distinct(folder, {"train/1.jpg", "train/2.jpg", "test_tube/3.jpg", "bullet_train/x/4.jpg"});
  CHECK(survey_dataset(folder.path()).classes.size() == 3);
  folder.write("test_tube/test/5.jpg", "5");
  CHECK(listing(folder.path()) == "4=bullet_train 3=test_tube 1=train 2=train | 5=test_tube ");
  folder.write("test/6.jpg", "6");
  check_mentions(refusal_of(folder.path()), {"bullet_train", "beside the splits"});
}

TEST_CASE("a split's folder within each class is honoured, also in a manifest, or refused") {
  for (auto const& [train, test] :
       std::vector<std::pair<std::string, std::string>>{{"train", "test"},
                                                        {"Training", "val"},
                                                        {"train_images", "test_images"},
                                                        {"2024/train", "2024/test"},
                                                        {".", "test"}}) {
    ScratchFolder folder;
    std::vector<std::string> const names{"cat/" + train + "/1.jpg", "dog/" + train + "/2.jpg",
                                         "cat/" + test + "/3.jpg", "dog/" + test + "/4.jpg"};
    write_distinct(folder, names);
    std::string text = "path,label\n";
    for (auto const& name : names) text += name + ',' + name.substr(0, 3) + '\n';
    for (auto const& data : {folder.path(), folder.write("list.csv", text)})
      CHECK(listing(data) == "1=cat 2=dog | 3=cat 4=dog ");
    if (train != "train") continue;
    write_distinct(folder, {"cat/holdout/5.jpg", "dog/holdout/6.jpg", "flat/7.jpg"});
    check_mentions(refusal_of(folder.path()), {"dog/holdout", "may be another split"});
  }
}

TEST_CASE("a test folder beside the classes is a split, and one of an unknown name is refused") {
  ScratchFolder folder;
  write_distinct(folder, {"a/cat/1.jpg", "a/dog/2.jpg", "a/test/cat/3.jpg", "b/cat/1.jpg",
                          "b/dog/2.jpg", "b/cat/test_images/3.jpg", "b/dog/test_images/4.jpg"});
  CHECK(listing(folder.path() / "a") == "1=cat 2=dog | 3=cat ");
  CHECK(list_files({folder.path() / "a"}).back().label == "cat");
  check_mentions(refusal_of(folder.path() / "b"), {"test_images", "may be another split"});
}

TEST_CASE("one more image or class, or another name, moves at most two others across a split") {
  ScratchFolder folder;
  auto const sides = [&] {
    auto const data = survey_dataset(folder.path(), {.validation = 0.2, .seed = 3});
    std::map<ImageId, int> side_of;
    for (int side = 0; auto const* const set : {&data.train, &data.validation, &data.test}) {
      for (Index const row : set->rows) side_of[data.ids.data()[row]] = side;
      ++side;
    }
    return side_of;
  };
  for (int i = 0; i < 60; ++i)
    write_distinct(folder, {detail::text(i % 2 == 0 ? "m/" : "n/", i, ".jpg")});
  auto before = sides();
  auto const moved = [&] {
    auto const after = sides();
    auto const earlier = std::exchange(before, after);
    return std::count_if(earlier.begin(), earlier.end(),
                         [&](auto const& image) { return after.at(image.first) != image.second; });
  };
  for (int i = 0; i < 12; ++i) {
    write_distinct(folder, {detail::text("m/", i, "more.jpg")});
    CHECK(moved() <= 2);
  }
  rename(folder.path() / "m/0.jpg", folder.path() / "m/z.jpg");
  write_distinct(folder, {"a/1.jpg", "a/2.jpg"});
  CHECK(moved() == 0);
}

TEST_CASE("classes that merely have a split's word in their names stay classes") {
  ScratchFolder folder;
  for (std::string const name : {"bullet_train", "valley", "gallery", "forest"})
    write_distinct(folder,
                   {"scenes/" + name + "/images/1.jpg", "scenes/" + name + "/images/2.jpg"});
  CHECK(survey_dataset(folder.path() / "scenes").classes.size() == 4);
  write_distinct(folder, {"unsure/train_data/a/1.jpg", "unsure/test_images/a/2.jpg"});
  check_mentions(refusal_of(folder.path() / "unsure"), {"may be splits or classes"});
}

TEST_CASE("sixteen nested folders are read, and seventeen are refused") {
  ScratchFolder folder;
  std::string deep = "a/";
  for (int i = 0; i < 16; ++i) deep += "x/";
  write_distinct(folder, {deep + "1.jpg", "b/2.jpg"});
  CHECK(read_listing(folder.path()).images.size() == 2);
  CHECK(list_files({folder.path()}).size() == 2);
  folder.write(deep + "x/3.jpg", "3");
  check_mentions(refusal_of(folder.path()), {"more than 16 deep"});
}

TEST_CASE("labels that look alike are one class or get a warning") {
  std::vector<detail::ListedImage> images;
  for (char const* const label :
       {"caf\xc3\xa9", "cafe\xcc\x81", "cat", "Cat", "1", "1.0", "10", "-1", "ne\xcc\x81"})
    images.push_back({detail::text(images.size(), ".jpg"), label});
  images.push_back({"more.jpg", "cat"});
  auto const data = detail::catalogue_of_files({"list", images}, {});
  check_mentions(all_said(data.notes), {R"("Cat" and "cat" are)", R"("1" and "1.0" are)"});
  CHECK(data.notes.warnings.size() == 3);  // The third is of the classes with one image.
#ifdef CCNN_WITH_UTF8PROC
  CHECK(data.classes == std::vector<std::string>{"-1", "1", "1.0", "10", "Cat", "caf\xc3\xa9",
                                                 "cat", "ne\xcc\x81"});
#endif
  images.push_back({"test.jpg", "10.0", Split::test});
  check_mentions(
      message_of<FileError>([&] { return detail::catalogue_of_files({"list", images}, {}); }),
      {"spell it \"10\""});
}

}  // namespace
}  // namespace ccnn::testing
