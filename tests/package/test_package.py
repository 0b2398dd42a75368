"""Each way of getting the library, and the manual's code."""

import re
import shutil

import numpy as np

from package.user_project import UserProjectTest
from programs.harness import PROGRAMS, REPOSITORY


class Package(UserProjectTest):
    def check_the_programs_take_the_manuals_model(self):
        self.report("grassmann_retrieve add store photos --model model.safetensors")
        (found,) = self.report(f"grassmann_retrieve query store {self.photos[0]}")["results"]
        nearest = found["nearest"][0]
        self.report(
            f"predict model.safetensors {self.photos[0]} {nearest['name']} --embeddings e.npy"
        )
        first, second = np.load(self.folder / "e.npy")
        self.assertEqual(nearest["label"], "0")
        self.assertAlmostEqual(first @ second, 1 - nearest["distance"] / 4, 4)

    def test_installed(self):
        self.configure(self.install())
        for program in ("train_tree", "train_grassmann"):
            self.assertGreater(float(self.output_of(program)[0]), 0.85)
        self.check_the_programs_take_the_manuals_model()
        shutil.copy(self.folder / self.photos[1], self.folder / "photo.png")
        self.assertEqual(self.output_of("predict")[0], "1")
        self.assertEqual(self.output_of("geometry"), ["3"])
        self.assertEqual(self.output_of("own_layer"), ["passed"])
        if shutil.which("mpirun"):
            self.shell("cmake", "--build", "build", "--target", "snippets")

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
        self.assertGreater(float(self.output_of("train_grassmann")[0]), 0.85)

    def test_from_a_cpack_archive(self):
        self.shell("cpack", "--config", PROGRAMS.parent / "CPackConfig.cmake", "-B", self.folder)
        (archive,) = self.folder.glob("ccnn-*.tar.gz")
        self.shell("tar", "xf", archive)
        self.configure(f"-DCMAKE_PREFIX_PATH={str(archive).removesuffix('.tar.gz')}")
        self.assertEqual(self.output_of("own_backend"), ["30"])

    def test_as_a_subdirectory_it_adds_no_target_and_no_flag(self):
        self.configure("-DCCNN_FROM=subdirectory", f"-DCCNN_SOURCE={REPOSITORY}")
        commands = self.shell("ninja", "-Cbuild", "-t", "commands")
        sources = re.findall(r" -c (\S+)", commands)
        self.assertEqual({source.split("/")[-2] for source in sources}, {"project"})
        self.assertNotRegex(commands, r" -(O\d|march|Wall|fno-)")
        self.assertEqual(self.output_of("own_backend"), ["30"])

    def test_with_only_include_paths(self):
        commands = (PROGRAMS.parent / "compile_commands.json").read_text()
        eigen = re.search(r"-isystem (\S*eigen\S*)", commands)[1]
        source = REPOSITORY / "tests/package/pool_eigen.cpp"
        self.shell("c++", "-std=c++20", f"-I{REPOSITORY / 'include'}", f"-I{eigen}", source)
        self.assertEqual(self.shell("./a.out").split(), ["1", "3", "1"])

    def test_the_manuals_links_lead_somewhere(self):
        def anchors_of(page):
            titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
            titles = [re.sub(r"\]\(.*?\)", "", title) for title in titles]  # A link's text counts.
            return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}

        for page in [REPOSITORY / "README.md", *REPOSITORY.glob("docs/**/*.md")]:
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
        for page in [REPOSITORY / "README.md", *REPOSITORY.glob("docs/**/*.md")]:
            for block in re.findall(r"```(?:cpp|python)\n(.*?)```", page.read_text(), re.DOTALL):
                self.assertTrue(squeezed(block) in compiled, f"{page.name}:\n{block}")
