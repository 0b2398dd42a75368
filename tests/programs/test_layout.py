"""The check of the direction of includes, on a made-up tree."""

import subprocess
import sys

from programs.harness import REPOSITORY, ProgramTest


class Layout(ProgramTest):
    def faults_of(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        done = subprocess.run(
            [sys.executable, REPOSITORY / "scripts/check_includes.py", self.folder],
            capture_output=True,
            text=True,
        )
        path.unlink()
        self.assertEqual(done.returncode, 1 if done.stderr else 0)
        return done.stderr

    def test_the_project_passes(self):
        self.shell(sys.executable, REPOSITORY / "scripts/check_includes.py")

    def test_an_include_may_point_only_down(self):
        for header, other, allowed in [
            ("ccnn/eval/a.hpp", "ccnn/io/b.hpp", True),
            ("ccnn/io/detail/a.hpp", "ccnn/eval/b.hpp", False),
            ("ccnn/tree/a.hpp", "ccnn/optim/b.hpp", False),
            ("ccnn/recipes/a.hpp", "grassmann/svd/b.hpp", False),
            ("grassmann/svd/a.hpp", "grassmann/manifold/b.hpp", False),
            ("grassmann/manifold/a.hpp", "ccnn/nn/b.hpp", False),
            ("grassmann/nn/a.hpp", "ccnn/nn/b.hpp", True),
            ("grassmann/nn/a.hpp", "ccnn/io/arrays/b.hpp", False),
            ("ccnn/io/images/detail/a.hpp", "ccnn/io/files/detail/b.hpp", True),
            ("ccnn/io/images/a.hpp", "ccnn/io/b.hpp", False),
        ]:
            faults = self.faults_of(f"include/{header}", f'#include "{other}"\n')
            self.assertEqual(faults, "" if allowed else f"{header}: it may not include {other}\n")

    def test_examples_use_only_what_is_public(self):
        self.assertIn("detail", self.faults_of("examples/a.cpp", "ccnn::detail::text(1);"))
        self.assertIn("detail", self.faults_of("examples/a.cpp", "#include <ccnn/io/detail/b.hpp>"))
        self.assertIn("no header", self.faults_of("examples/a.hpp", ""))
        self.assertIn("150 lines", self.faults_of("examples/a.cpp", "\n" * 151))
        self.assertEqual(self.faults_of("examples/a.cpp", "\n" * 150), "")
