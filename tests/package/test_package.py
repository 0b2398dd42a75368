"""Each way of getting the library, and the manual's code.

Each way builds a different program of the manual, header-only, so that none is compiled twice.
"""

import os
import re
import shutil
import unittest
from pathlib import Path

from safetensors.numpy import save_file

from package.user_project import UserProjectTest
from programs.harness import PROGRAMS, REPOSITORY
from programs.weights import dinov2_weights

THOROUGH = bool(os.environ.get("CCNN_TEST_THOROUGH"))
PAGES = [*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/**/*.md"), REPOSITORY / "bench/README.md"]


def files_in(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file()}


class Package(UserProjectTest):
    def commands(self, *targets):
        return self.shell("ninja", "-Cbuild", "-t", "commands", *targets)

    def compilations(self, *targets):
        """Each source, with the words of the command that compiles it."""
        lines = self.commands(*targets).splitlines()
        found = ((re.search(r" -c (\S+)", line), line) for line in lines)
        return {Path(source[1]): set(line.split()) for source, line in found if source}

    def check_header_only(self, name):
        """What does not link ccnn::compiled gets no other source, and no flag."""
        self.assertEqual({source.parent.name for source in self.compilations()}, {"project"})
        self.assertNotRegex(self.commands(), r" -(O\d|march|Wall|fno-)|ccnn_compiled")
        self.assertRegex(self.commands("predict"), r"jpeg.*png|png.*jpeg")
        self.check_prints(name, self.build(name))
        self.assertFalse(list(self.folder.glob("build/**/libccnn_compiled.a")))

    def check_compiled(self, flags=("-O3", "-fno-fast-math", "-fno-math-errno"), march=()):
        """Reads the commands that would build ccnn::compiled, and runs none."""
        library = self.compilations("photos")
        own = library.pop(self.folder / "project/photos.cpp")
        sources = [source.name for source in REPOSITORY.glob("src/**/*.cpp")]
        self.assertTrue(sources)
        self.assertCountEqual([source.name for source in library], sources)
        for source, words in library.items():
            self.assertTrue((self.folder / "build" / source).is_file(), source)
            self.assertEqual({word for word in words if re.match("-O|-fno-", word)}, set(flags))
            self.assertIn("-fPIC", words)  # So that a shared library can link it.
        for words in (own, *library.values()):
            self.assertEqual({word for word in words if "-march" in word}, set(march))
            self.assertFalse(words & {"-Wall", "-Werror"})
        link = self.commands("photos").splitlines()[-1]
        for part in ("libccnn_compiled.a", "jpeg", "png"):
            self.assertIn(part, link)

    def check_compiled_takes_other_flags(self):
        march = "-march=native"
        self.shell(
            "cmake", "build", "-DCCNN_COMPILED_FLAGS=-O1;-fno-plt", f"-DCMAKE_CXX_FLAGS={march}"
        )
        self.check_compiled(("-O1", "-fno-plt"), [march])

    def test_installed(self):
        self.configure(self.install())
        self.assertEqual(files_in(self.folder / "prefix/include"), files_in(REPOSITORY / "include"))
        self.check_header_only("predict")
        if shutil.which("mpirun"):
            self.build("snippets")
        self.check_compiled()
        self.check_compiled_takes_other_flags()

    def test_everything_gives_one_version(self):
        header = (REPOSITORY / "include/ccnn/version.hpp").read_text()
        major, minor, patch = map(int, re.findall(r"CCNN_VERSION_\w+ (\d+)", header))
        version = f"{major}.{minor}.{patch}"
        for program in ("predict", "grassmann_retrieve", "ccnn_verify"):
            self.assertEqual(self.shell(PROGRAMS / program, "--version"), f"ccnn {version}\n")
        self.assertIn(f"\nversion: {version}\n", (REPOSITORY / "CITATION.cff").read_text())
        self.assertIn(f"\n## {version}\n", (REPOSITORY / "CHANGELOG.md").read_text())
        (self.folder / "CMakeLists.txt").write_text(
            "cmake_minimum_required(VERSION 3.25)\nproject(user CXX)\n"
            f"find_package(ccnn {major}.{minor + 1} QUIET)\n"
            'message(STATUS "later: ${ccnn_FOUND}")\n'
            f"find_package(ccnn {major}.{minor} REQUIRED)\n"
            'message(STATUS "found: ${ccnn_VERSION}")\n'
        )
        printed = self.shell("cmake", "-GNinja", "-Bbuild", self.install())
        self.assertRegex(printed, rf"(?s)later: 0\n.*found: {version}\n")

    def test_pkg_config_builds_the_first_program_from_a_prefix_that_has_moved(self):
        self.install()
        moved = (self.folder / "prefix").rename(self.folder / "moved")
        search = os.environ | {"PKG_CONFIG_PATH": str(moved / "share/pkgconfig")}
        flags = self.shell("pkg-config", "--cflags", "--libs", "ccnn >= 0.2", env=search)
        self.shell("c++", REPOSITORY / "tests/manual/readme.cpp", *flags.split())
        self.assertEqual(self.shell(self.folder / "a.out"), "0.7854\n")

    @unittest.skipUnless(THOROUGH, "slow")
    def test_the_photo_guides_program_trains_with_the_installed_compiled_target(self):
        self.configure(self.install())
        (self.folder / "weights").mkdir()
        save_file(dinov2_weights(), self.folder / "weights/dinov2-base.safetensors")
        cache = os.environ | {"XDG_CACHE_HOME": str(self.folder)}
        word, accuracy = self.shell(self.build("photos"), env=cache).split()
        command = "grassmann_classify --data photos --backbone weights/dinov2-base.safetensors"
        expected = self.report(f"{command} --head fc")["accuracy"]
        self.assertEqual(word, "accuracy")
        self.assertAlmostEqual(float(accuracy), expected, delta=0.13)  # One of the 8 test images.
        self.report(f"predict model.safetensors {self.photos[0]}")

    def test_the_programs_are_installed_only_on_request(self):
        self.install()
        self.assertFalse((self.folder / "prefix/bin").exists())
        self.shell("cmake", "--install", PROGRAMS.parent, "--component=programs", "--prefix=own")
        self.assertEqual(len(list((self.folder / "own/bin").iterdir())), 6)
        self.assertIn("--gallery", self.shell("own/bin/predict", "--help"))

    def test_from_a_git_url(self):
        if not (REPOSITORY / ".git").exists():
            self.skipTest("the sources are not a git checkout")
        commit = self.shell("git", "rev-parse", "HEAD", cwd=REPOSITORY).strip()
        self.configure(
            "-DCCNN_FROM=git", f"-DCCNN_SOURCE={REPOSITORY.as_uri()}", f"-DCCNN_COMMIT={commit}"
        )
        self.check_header_only("own_layer")
        self.check_compiled()

    def test_from_a_cpack_archive(self):
        self.shell("cpack", "--config", PROGRAMS.parent / "CPackConfig.cmake", "-B", self.folder)
        (archive,) = self.folder.glob("ccnn-*.tar.gz")
        self.shell("tar", "xf", archive)
        self.configure(f"-DCMAKE_PREFIX_PATH={str(archive).removesuffix('.tar.gz')}")
        self.check_header_only("own_backend")
        self.check_compiled()

    def test_as_a_subdirectory(self):
        self.configure("-DCCNN_FROM=subdirectory", f"-DCCNN_SOURCE={REPOSITORY}")
        self.check_header_only("geometry")
        self.check_compiled()
        self.check_compiled_takes_other_flags()

    def test_with_only_include_paths(self):
        commands = (PROGRAMS.parent / "compile_commands.json").read_text()
        eigen = re.search(r"-isystem (\S*eigen\S*)", commands)[1]
        source = REPOSITORY / "tests/package/pool_eigen.cpp"
        self.shell("c++", "-std=c++20", f"-I{REPOSITORY / 'include'}", f"-I{eigen}", source)
        self.check_prints("pool_eigen", self.folder / "a.out")

    def test_the_manuals_links_lead_somewhere(self):
        def anchors_of(page):
            titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
            titles = [re.sub(r"\]\(.*?\)", "", title) for title in titles]  # A link's text counts.
            return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}

        for page in PAGES:
            prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
            for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
                target = page.parent / path if path else page
                self.assertTrue(target.exists(), f"{page.name}: {path}")
                found = not anchor or re.sub(r"-\d$", "", anchor) in anchors_of(target)
                self.assertTrue(
                    found or anchor in anchors_of(target), f"{page.name}: {path}#{anchor}"
                )

    def test_the_manuals_code_is_code_that_the_tests_compile(self):
        def squeezed(text):
            return "".join(text.split())

        sources = [
            *REPOSITORY.glob("tests/**/*.cpp"),
            *REPOSITORY.glob("tests/**/*.cu"),
            *REPOSITORY.glob("examples/*.c*"),
            *REPOSITORY.glob("tests/**/*.py"),
        ]
        compiled = squeezed("".join(path.read_text() for path in sources))
        for page in PAGES:
            for block in re.findall(r"```(?:cpp|python)\n(.*?)```", page.read_text(), re.DOTALL):
                self.assertTrue(squeezed(block) in compiled, f"{page.name}:\n{block}")
