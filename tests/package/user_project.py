"""Builds the project of this folder outside the checkout."""

import shutil

from programs.harness import PROGRAMS, REPOSITORY, PhotoTest


class UserProjectTest(PhotoTest):
    def install(self):
        self.shell("cmake", "--install", PROGRAMS.parent, "--prefix", self.folder / "prefix")
        return f"-DCMAKE_PREFIX_PATH={self.folder / 'prefix'}"

    def configure(self, *options):
        shutil.copytree(REPOSITORY / "tests/package", self.folder / "project")
        self.shell("cmake", "-GNinja", "-Sproject", "-Bbuild", *options)

    def output_of(self, program):
        self.shell("cmake", "--build", "build", "--target", program)
        return self.shell(self.folder / "build" / program).split()
