// Manifests as Kaggle, pandas and spreadsheets write them, and as we do.
#include "support/helpers.hpp"
#include "support/listings.hpp"
#include "support/scratch_folder.hpp"

namespace ccnn::testing {
namespace {

struct ThreeImages : ScratchFolder {
  ThreeImages() {
    for (char const* const name : {"1.jpg", "2.PNG", "3.jpg"})
      write(detail::text("train_images/", name), name);
    write("test_images/1.jpg", "another");
  }

  std::string refusal(std::string const& text) {
    return message_of<FileError>([&] { return survey_dataset(write("train.csv", text)); });
  }
};

TEST_CASE_FIXTURE(ThreeImages, "a manifest's columns go by their usual names") {
  for (std::string const header :
       {"path,label,split", "filename,class,set", "id,label,subset", "image,target,partition",
        "File Name,Category,data set", "image_id,labels,split"}) {
    for (char const* const rows :
         {"\ntrain_images/1.jpg,a,train\ntrain_images/2.PNG,b,train\ntrain_images/3.jpg,a,test",
          "\n1.jpg,a,train\n2.PNG,b,train\n3.jpg,a,test", "\n1,a,train\n2,b,train\n3,a,test"})
      CHECK(listing(write("train.csv", header + rows)) == "1=a 2=b | 3=a ");
  }
  auto const pandas =
      write("train.csv",
            ",id,file,label,class,set,note\n0,7,1,a,x,A,\"one,\ntwo\"\n1,8,2,b,x,A\n2,9,3,a,x,B");
  auto const data = survey_dataset(pandas);
  CHECK(data.classes == std::vector<std::string>{"a", "b"});
  check_mentions(all_said(data.notes),
                 {"\"file\" is the path", R"("id", "class", "set" and "note")", "train_images"});
  CHECK(read_listing(pandas, {.label_column = "Set"}).images[2].label == "B");
  check_mentions(
      message_of<FileError>([&] { return read_listing(pandas, {.split_column = "fold"}); }),
      {"no column \"fold\""});
}

TEST_CASE_FIXTURE(ThreeImages, "what is ambiguous or damaged in a manifest is named") {
  check_mentions(refusal("id,breed\n1,a"), {"id,breed", "`label_column`"});
  check_mentions(refusal("file,image,label\n1,1,a"), {R"("file" or "image")", "`path_column`"});
  check_mentions(refusal("id,photo,label\n1,3.jpg,a"), {R"("id" or "photo")"});
  check_mentions(refusal("path,label\n1,a\n2,caf\xe9\n"), {"line 3", "Windows-1252"});
  check_mentions(refusal("path,label\n1,a\ncaf\xe9.jpg,b\n"), {"line 3", "Windows-1252"});
  check_mentions(refusal("path,label\r\n1,a\r\n2,\"b\r\n3,\"a\"\r\n"), {"line 3", "quote"});
  check_mentions(refusal("path,label\r1,\"a\r2,b\r3,a\"\r"), {"line 2", "quote"});
  check_mentions(refusal("\"path,label\n1,a"), {"line 1", "quote"});
  check_mentions(refusal("path,label,set\n1,a,train\n2,b,\n3,a,test\n"), {"line 3", "\"set\""});
  write("train_images/2.jpg", "");
  check_mentions(refusal("id,label\n1,a\n2,b"), {"line 3", "2.PNG", "2.jpg"});
}

TEST_CASE_FIXTURE(ThreeImages, "the notes say what is held out, and why") {
  auto const said = [&](std::string const& last_split, double validation) {
    auto const text = "id,label,split\n1,a,train\n2,b,train\n3,a," + last_split;
    return all_said(survey_dataset(write("train.csv", text), {.validation = validation}).notes);
  };
  check_mentions(said("train", 0), {"No image is in a test or val split, so a fifth"});
  check_mentions(said("val", 0), {"the val split is tested on"});
  CHECK(said("test", 0).find("No image") == std::string::npos);
}

TEST_CASE_FIXTURE(ThreeImages, "a column of splits under any name is honoured, or asked about") {
  CHECK(listing(write("train.csv", "path,label,Usage\n1,a,Training\n2,b,train\n3,a,test")) ==
        "1=a 2=b | 3=a ");
  for (std::string const rows :
       {"is_valid\n1,a,0\n2,b,False\n3,a,1", "is_train\n1,a,1\n2,b,1\n3,a,0",
        "set\n1,a,0\n2,b,0\n3,a,1", "train_test\n1,a,0\n2,b,0\n3,a,1",
        "eval_partition\n1,a,0\n2,b,0\n3,a,2", "note\n1,a,\n2,b,\n3,a,test",
        "set\n1,a,train\n2,b,holdout\n3,a,holdout",
        "usage\n1,a,Training\n2,b,PublicTest\n3,a,PrivateTest",
        "source\n1,a,train2017\n2,b,train2017\n3,a,val2017",
        "role\n1,a,train\n2,b,query\n3,a,query", "phase\n1,a,tr\n2,b,tr\n3,a,te",
        "is_val\n1,a,N\n2,b,n\n3,a,Y"}) {
    std::string const column = rows.substr(0, rows.find('\n'));
    check_mentions(refusal("path,label," + rows), {column, "`split_column`"});
    CHECK(read_listing(path() / "train.csv", {.split_column = "none"}).images[2].split ==
          Split::train);
    if (!column.starts_with("is")) continue;
    auto const images = read_listing(path() / "train.csv", {.split_column = column}).images;
    CHECK((images[1].split == Split::train && images[2].split != Split::train));
  }
  auto const vehicles = write("train.csv", "path,label,kind\n1,a,train\n2,b,bus\n3,a,car");
  CHECK(survey_dataset(vehicles).test_was_drawn);
}

TEST_CASE("the manifest that we write reads back as it was, whatever the names") {
  ScratchFolder folder;
  for (std::string const name :
       {"back\\slash", "cr\rlf\r\n,", "'=x", "=x", "''-x", "'", " pad ", "' ", "pad", "q\"t",
        "caf\xe9", "\xc2\xa0", "b'cat'", "b'caf\\xe9'", " =\"\\\xff' "}) {
    for (int i = 0; i < 3; ++i)
      folder.write(detail::text("data/", name, '/', name, i, ".jpg"), detail::text(name, i));
  }
  auto const data = survey_dataset(folder.path() / "data");
  detail::write_manifest(folder.path() / "split.csv", data);
  auto const again = survey_dataset(folder.path() / "split.csv");
  CHECK(again.classes == data.classes);
  CHECK(listing(folder.path() / "split.csv") == listing(folder.path() / "data"));
}

#ifdef CCNN_WITH_UTF8PROC
TEST_CASE("a path that is typed finds the file that macOS named") {
  ScratchFolder folder;
  auto const file = folder.write("cafe\xcc\x81.jpg", "");
  CHECK(equivalent(
      read_listing(folder.write("list.csv", "path,label\ncaf\xc3\xa9.jpg,a")).images[0].path,
      file));
}
#endif

}  // namespace
}  // namespace ccnn::testing
