"""Builds the project of this folder outside the checkout."""

import shutil

from programs.harness import PROGRAMS, REPOSITORY, PhotoTest

PRINTED = {"geometry": "3", "own_backend": "30", "own_layer": "passed", "pool_eigen": "1 3 1"}


class UserProjectTest(PhotoTest):
    def install(self):
        self.shell("cmake", "--install", PROGRAMS.parent, "--prefix", self.folder / "prefix")
        return f"-DCMAKE_PREFIX_PATH={self.folder / 'prefix'}"

    def configure(self, *options):
        shutil.copytree(REPOSITORY / "tests/package", self.folder / "project")
        shutil.copy(REPOSITORY / "tests/manual/photos.cpp", self.folder / "project/photos.cpp")
        self.shell("cmake", "-GNinja", "-Sproject", "-Bbuild", *options)

    def build(self, target):
        self.shell("cmake", "--build", "build", "--target", target)
        return self.folder / "build" / target

    def check_prints(self, name, program):
        """`program` was built from NAME.cpp."""
        if name != "predict":
            self.assertEqual(self.shell(program).strip(), PRINTED[name])
            return
        self.report("grassmann_classify --data photos --size 24 --batch 16 --steps 20 --out run")
        shutil.copy(self.folder / "run/model.safetensors", self.folder)
        shutil.copy(self.folder / self.photos[1], self.folder / "photo.png")
        (found,) = self.report("predict model.safetensors photo.png")["predictions"]
        label, score = self.shell(program).split()
        self.assertEqual([label, found["label"]], ["1", "1"])
        self.assertAlmostEqual(float(score), found["score"], delta=1e-3)
