// A program's own stb_image, with its own options, after ours.
#include "ccnn/io/image_file.hpp"
#include "support/helpers.hpp"
#include "support/scratch_folder.hpp"

#include <stb_image.h>
#define STB_IMAGE_IMPLEMENTATION
#define STBI_ONLY_PNM
#include <stb_image.h>

namespace ccnn::testing {
namespace {

TEST_CASE("a program's own stb_image works beside ours") {
  ScratchFolder folder;
  auto const path = folder.write("two_rows.pgm", "P5 1 2 255\nab");
  stbi_set_flip_vertically_on_load(1);
  int width = 0;
  int height = 0;
  auto* const flipped = stbi_load(path.c_str(), &width, &height, nullptr, 1);
  REQUIRE(flipped != nullptr);
  CHECK(flipped[0] == 'b');
  stbi_image_free(flipped);
  CHECK(Image(path).pixels()(0, 0, 0) == 'a');
}

}  // namespace
}  // namespace ccnn::testing
