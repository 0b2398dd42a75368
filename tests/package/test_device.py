"""A user's .cu file, against the installed package."""

import subprocess

from package.user_project import UserProjectTest


class Device(UserProjectTest):
    def test_pools_its_own_pointers_on_its_own_stream(self):
        self.configure(self.install(), "-DWITH_CUDA=ON", "-DCMAKE_CUDA_ARCHITECTURES=75")
        self.shell("cmake", "--build", "build", "--target", "pool_device")
        done = subprocess.run(self.folder / "build/pool_device", capture_output=True, text=True)
        if done.returncode == 77:
            self.skipTest("it compiled and linked, and there is no GPU to run it on")
        self.assertEqual(done.stdout.split(), ["1", "3", "1"], done.stderr)
