"""A user's .cu file against the installed package, and what a CUDA build asks of a machine."""

import subprocess

from package.user_project import UserProjectTest
from programs.harness import PROGRAMS


class Device(UserProjectTest):
    def test_pools_its_own_pointers_on_its_own_stream(self):
        self.configure(self.install(), "-DWITH_CUDA=ON", "-DCMAKE_CUDA_ARCHITECTURES=75")
        self.shell("cmake", "--build", "build", "--target", "pool_device")
        done = subprocess.run(self.folder / "build/pool_device", capture_output=True, text=True)
        if done.returncode == 77:
            self.skipTest("it compiled and linked, and there is no GPU to run it on")
        self.assertEqual(done.stdout.split(), ["1", "3", "1"], done.stderr)

    def test_a_run_on_the_cpu_loads_none_of_nvidias_libraries(self):
        command = "ccnn_identify --data photos --size 20 --steps 1"
        done = self.call(command, launcher=["env", "LD_DEBUG=files"])
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertIn("libstdc++", done.stderr)
        self.assertNotRegex(done.stderr, "libcu(blas|solver|da)|libnccl")

    def test_the_example_for_any_backend_trains_or_says_why_not(self):
        done = subprocess.run(PROGRAMS / "any_backend_cuda", capture_output=True, text=True)
        self.assertRegex(done.stdout + done.stderr, r"accuracy (1|0\.9)|use the CPU backend")

    def test_the_thrust_example_pools_or_says_why_not(self):
        done = subprocess.run(PROGRAMS / "pool_thrust", capture_output=True, text=True)
        self.assertRegex(done.stdout + done.stderr, "has 16.0 dimensions|use the CPU backend")
