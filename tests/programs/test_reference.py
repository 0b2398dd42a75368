"""The generator of docs/reference, on a small made-up library."""

import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SCRIPTS = Path(__file__).resolve().parents[2] / "scripts"

HEADERS = {
    "ccnn/ccnn.hpp": '// Everything.\n#include "ccnn/toy/scale.hpp"\n#include <vector>\n',
    "ccnn/toy/detail/kernel.hpp": "// Internal.\n#include <zlib.h>\nstruct SecretKernel {};\n",
    "ccnn/toy/file.hpp": """// Files.
#include "ccnn/toy/detail/kernel.hpp"
namespace ccnn::inline CCNN_ISA {
using Path = char const*;
}
""",
    "ccnn/toy/scale.hpp": """// Scales by |a| * <b>. A second sentence.
//
//   y = ‖x‖² * a_1
#pragma once

namespace ccnn {
namespace detail {
inline void secret_function() {}

class SecretBase {
 public:
  int inherited() const { return 0; }
};
}  // namespace detail

struct ScaleOptions {
  double zoom = 1.5;  ///< In <0, 2>.
  int amount{3};
};

class Scale : public detail::SecretBase {
 public:
  explicit Scale(ScaleOptions options = {}) : secret_(options) {}
  Scale(Scale const&) = delete;

 protected:
  virtual void hook(int /*step*/) {}

 private:
  ScaleOptions secret_;
};

/// Gives `View<T, 2>` of *a* and _b_, for a < b | c.
template <class T, int Rank = 2>
  requires requires(T x) { x + x; }
[[nodiscard]] CCNN_HD T scale(T value, ScaleOptions options = {.zoom = 2}) {
  return value;
}

template <class... Secret>
void scale(Secret&&...) {
  static_assert(sizeof...(Secret) < 0, "scale takes a value; and options");
}

}  // namespace ccnn
""",
}


@unittest.skipUnless(shutil.which("doxygen"), "doxygen is not installed")
class Reference(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory(prefix="a library ")
        self.addCleanup(folder.cleanup)
        self.root = Path(folder.name)
        self.pages = self.root / "docs/reference"
        for name, text in HEADERS.items():
            path = self.root / "include" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
        result = self.generate()
        self.assertEqual(result.returncode, 0, result.stderr)

    def page_names(self):
        return sorted(path.name for path in self.pages.iterdir())

    def generate(self, *options):
        return subprocess.run(
            [sys.executable, "-m", "reference", "--root", self.root, *options],
            env=os.environ | {"PYTHONPATH": str(SCRIPTS)},
            capture_output=True,
            text=True,
        )

    def test_a_page_quotes_what_is_public_and_nothing_else(self):
        page = (self.pages / "ccnn-toy.md").read_text(encoding="utf-8")
        for expected in (
            "template <class T, int Rank = 2>\n  requires requires(T x) { x + x; }\n"
            "T scale(T value, ScaleOptions options = {.zoom = 2});\n",
            "  double zoom = 1.5;  ///< In <0, 2>.\n  int amount{3};\n",
            r"Gives `View<T, 2>` of \*a\* and \_b\_, for a \< b \| c.",
            "```text\n  y = ‖x‖² * a_1\n```",
            "class Scale {\n public:\n  int inherited() const;\n"
            "  explicit Scale(ScaleOptions options = {});\n\n"
            " protected:\n  virtual void hook(int step);\n};",
            "### `Path`",
        ):
            self.assertIn(expected, page)
        self.assertNotRegex(page, "(?i)secret|detail|CCNN_[HI]")

    def test_the_index_follows_the_includes(self):
        index = (self.pages / "README.md").read_text(encoding="utf-8")
        for expected in (
            r"| Scales by \|a\| \* \<b\>. | `ScaleOptions`, `Scale`, `scale` | `ccnn.hpp` |",
            "| Files. | `Path` |  | `io` |",
        ):
            self.assertIn(expected, index)

    def test_the_check_names_stale_pages_and_writes_nothing(self):
        self.assertEqual(self.generate("--check").returncode, 0)
        (self.pages / "ccnn-toy.md").rename(self.pages / "ccnn-gone.md")
        result = self.generate("--check")
        self.assertEqual(result.returncode, 1)
        self.assertRegex(result.stderr, r"ccnn-gone\.md.*ccnn-toy\.md.*\./run docs")
        self.assertEqual(self.page_names(), ["README.md", "ccnn-gone.md"])
        self.generate()
        self.assertEqual(self.page_names(), ["README.md", "ccnn-toy.md"])
