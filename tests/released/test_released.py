"""The programs of the released manual build and give their results; see README.md."""

import hashlib
import unittest
from pathlib import Path

from package import test_extension, user_project
from programs import test_examples
from programs.harness import PROGRAMS, REPOSITORY

RELEASED = REPOSITORY / "tests/released"
CHECKSUMS = {
    Path(line.split()[1]): line.split()[0]
    for line in (RELEASED / "programs.sha256").read_text().splitlines()
}

# The manual also quotes these from the library's tests.
FRAGMENTS = {
    "ccnn::RoutingTree<B> tree({.input = {32, 32, 1}});"
    "tree.add_level([] { return ccnn::ConvBlock<B>({.from = 1, .to = 20, .kernel = 5}); });"
    "tree.add_level([] { return ccnn::ConvBlock<B>({.from = 20, .to = 20, .kernel = 5}); },"
    "               {.splits = 3, .shared = true});  // 8 nodes."
    "tree.add_level([] { return ccnn::Linear<B>({.from = 500, .to = 50}); },"
    "               {.splits = 0, .shared = true});",
    "auto const head = grassmann::load_predictor(backend, path);"
    "ccnn::View<float const, 3> const maps(output, {n, channels, positions});"
    "auto const predictions = head.predict_maps(backend, maps.transposed());",
}


def copy_of(source):
    return RELEASED / f"{source.parent.name}_{source.name}"


def checksum_of(path):
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.exists() else None


class Texts(unittest.TestCase):
    def test_each_program_is_unchanged_or_has_its_copy(self):
        for source, released in CHECKSUMS.items():
            copy = copy_of(source)
            with self.subTest(str(source)):
                if copy.exists():
                    self.assertEqual(checksum_of(copy), released, "this is not the released text")
                    is_needed = checksum_of(REPOSITORY / source) != released
                    self.assertTrue(is_needed, f"{source} is unchanged; delete {copy}")
                else:
                    remedy = f"{source} has changed; put its released text in {copy}"
                    self.assertEqual(checksum_of(REPOSITORY / source), released, remedy)

    def test_each_copy_is_of_a_listed_program(self):
        self.assertLessEqual(set(RELEASED.glob("*.c*")), set(map(copy_of, CHECKSUMS)))

    def test_each_fragment_is_in_a_test(self):
        texts = ["".join(path.read_text().split()) for path in REPOSITORY.glob("tests/**/*.cpp")]
        for fragment in FRAGMENTS:
            self.assertTrue(any("".join(fragment.split()) in text for text in texts), fragment)

    def test_each_header_is_where_it_was(self):
        for header in (RELEASED / "headers.txt").read_text().split():
            self.assertTrue((REPOSITORY / "include" / header).is_file(), header)


class Examples(test_examples.Examples):
    def output_of(self, program, *arguments):
        return super().output_of(f"released_examples_{program}", *arguments)


class Manual(test_examples.Manual):
    def run_program(self, name):
        lines = (RELEASED / f"manual_{name}.cpp").read_text().splitlines()
        return lines, self.output_of(f"released_manual_{name}").splitlines()


class Extension(test_extension.Extension):
    program = "released_extension_own_parts"


class Package(user_project.UserProjectTest):
    def check(self, name):
        self.check_prints(name, PROGRAMS / f"released_package_{name}")

    def test_geometry(self):
        self.check("geometry")

    def test_own_backend(self):
        self.check("own_backend")

    def test_own_layer(self):
        self.check("own_layer")

    def test_pool_eigen(self):
        self.check("pool_eigen")

    def test_predict(self):
        self.check("predict")


def load_tests(loader, _tests, _pattern):
    """Of the checks in the four classes above, only those of a copied program are run."""
    suite = loader.loadTestsFromTestCase(Texts)
    kinds = {"examples": Examples, "manual": Manual, "extension": Extension, "package": Package}
    for source in CHECKSUMS:
        if copy_of(source).exists() and source.suffix == ".cpp" and source.stem != "snippets":
            suite.addTest(kinds[source.parent.name](f"test_{source.stem}"))
    return suite
