"""Installing the package, and the choice of its kernels."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np

import ccnn
from programs.harness import REPOSITORY, ProgramTest

QUICK = ["CCNN_CUDA=OFF", "CCNN_INSTRUCTION_SETS=baseline", "CMAKE_CXX_FLAGS_RELEASE=-O0"]
POOL = "import ccnn, numpy; print(*ccnn.grassmann_pool(numpy.diag([1.0, 2])[None], 1).flat)"
LOAD = f"import ccnn; ccnn.load('{REPOSITORY}/tests/models/version1/tree.safetensors')"


class Install(ProgramTest):
    def install(self, source, *definitions):
        settings = [f"--config-settings=cmake.define.{one}" for one in (*QUICK, *definitions)]
        self.shell(sys.executable, "-m", "pip", "install", "--target", ".", *settings, source)
        pooled = self.without_pytorch(POOL)
        np.testing.assert_allclose(list(map(float, pooled.stdout.split())), [0, 1], atol=1e-12)

    def without_pytorch(self, code):
        return subprocess.run(
            [sys.executable, "-S", "-E", "-c", code],
            cwd=self.folder,
            capture_output=True,
            text=True,
        )

    def test_from_a_git_url(self):
        self.install(f"git+{REPOSITORY.as_uri()}", "CCNN_NATIVE=OFF")
        self.assertEqual(self.without_pytorch(LOAD).stderr, "")
        here, there = self.folder / "ccnn", Path(ccnn.__file__).parent
        for source in [*there.rglob("*.py"), there / "py.typed"]:
            self.assertTrue((here / source.relative_to(there)).exists(), source)

    def test_each_instruction_set_passes_the_tests(self):
        flags = set(Path("/proc/cpuinfo").read_text().split())
        sets = ["baseline"] + ["avx2"] * ("avx2" in flags) + ["avx512"] * ("avx512bw" in flags)
        self.assertEqual(ccnn.instruction_set, sets[-1])
        for name in sets[:-1]:
            chosen = os.environ | {"CCNN_INSTRUCTION_SET": name}
            code = "import ccnn; print(ccnn.instruction_set)"
            self.assertEqual(self.shell(sys.executable, "-c", code, env=chosen).strip(), name)
            suites = [f"python.test_{part}" for part in ("pooling", "geometry", "models")]
            self.shell(
                sys.executable, "-m", "unittest", *suites, cwd=REPOSITORY / "tests", env=chosen
            )
        unknown = os.environ | {"CCNN_INSTRUCTION_SET": "sse9"}
        done = subprocess.run([sys.executable, "-c", POOL], env=unknown, capture_output=True)
        self.assertIn(f"have only {', '.join(sets)}", done.stderr.decode())
