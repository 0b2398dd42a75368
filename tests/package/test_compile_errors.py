"""A wrong scalar type, rank, constness or flag gets a compiler error that says so in words."""

import re
import shutil
import subprocess

from programs.harness import PROGRAMS, REPOSITORY, ProgramTest

PREAMBLE = """
#include <complex>
#include <grassmann/manifold/matrix_geometry.hpp>
#include <grassmann/manifold/mean.hpp>
#include <grassmann/svd/matrices.hpp>
using namespace ccnn;
using namespace grassmann;
extern Cpu cpu;
extern Workspace<Cpu> workspace;
extern Decomposition<Cpu, float> forward;
extern View<float, 1> f1;
extern View<float, 2> f2;
extern View<float, 3> f3;
extern View<double, 3> d3;
extern View<int, 3> i3;
extern View<float const, 1> const1;
extern View<float const, 2> const2;
extern Tensor<float, 2> tensor2;
extern Tensor<float, 3> tensor3;
extern Eigen::MatrixXf floats;
extern Eigen::MatrixXd doubles;
extern Eigen::MatrixXi integers;
extern Eigen::MatrixXcd complexes;
"""
NOT_REAL = "the arrays must hold float or double"
MIXED = "the arrays mix float and double"
AXES = "an array has the wrong number of axes"
CONST = "the output is const"
TENSOR = "the output is a Tensor; give its .view()"
BATCHED = {
    "matmul(cpu, f3, d3, f3)": MIXED,
    "matmul(cpu, f3, f2, f3, {.scale = 2})": AXES,
    "matmul(cpu, f2, f2, const2)": CONST,
    "matmul(cpu, tensor2, tensor2, tensor2)": TENSOR,
    "top_subspace(cpu, i3, i3)": NOT_REAL,
    "top_subspace(cpu, f2, f2, workspace)": f"{AXES}. It takes maps (n, c, hw)",
    "top_subspace<TopK>(cpu, f3, tensor3)": TENSOR,
    "top_subspace_backward(cpu, forward, d3, d3)": MIXED,
    "singular_values(cpu, forward, f1)": AXES,
    "principal_angles(cpu, f2, f2, f1)": AXES,
    "geodesic_distance(cpu, f3, f3, const1)": CONST,
    "projection_distance(cpu, d3, d3, f1)": MIXED,
    "projection_distance_gradient(cpu, f3, f3, tensor3)": TENSOR,
    "pairwise_projection_distances(cpu, f3, f3, f1)": AXES,
    "pairwise_geodesic_distances(cpu, f3, f3, const2)": CONST,
    "projection_mean(cpu, f3, f3)": AXES,
    "karcher_mean(cpu, f3, tensor2, {.iterations = 3})": TENSOR,
    "orthonormalise(cpu, tensor3)": TENSOR,
}
ON_EIGEN = {
    "orthonormalised(integers)": "a matrix must hold float or double",
    "orthonormalised(complexes)": "a matrix must hold float or double",
    "project_to_tangent(doubles, floats)": "the matrices mix float and double",
}
# These must raise no error: a tensor can be written where the scalar type is known otherwise, and
# a user's own overload for tensors is still the one that is called.
FITTING = """
static_assert(requires { singular_values(cpu, forward, tensor2); });
static_assert(requires { top_subspace_backward(cpu, forward, tensor3, tensor3); });
static_assert(requires { matmul<Cpu, float>(cpu, f3, f3, tensor3); });
template <class B>
int matmul(B&, Tensor<float, 3> const&, Tensor<float, 3> const&, Tensor<float, 3>&);
int own = matmul(cpu, tensor3, tensor3, tensor3);
"""


class CompileErrors(ProgramTest):
    def test_flags_that_change_results_stop_the_build(self):
        source = self.folder / "flags.cpp"
        source.write_text(
            "#include <ccnn/core/config.hpp>\nvoid f() { ccnn::detail::refuse_finite_math(); }\n"
        )
        unsafe = ["-ffast-math", "-Ofast", "-ffinite-math-only", "-funsafe-math-optimizations"]
        unsafe += ["-freciprocal-math", "-ffast-math -fno-finite-math-only"]
        safe = ["-fno-math-errno -fno-trapping-math -ffp-contract=fast", "-Ofast -fno-fast-math"]
        own = {"g++": [], "clang++": ["-fno-honor-nans", "-fno-honor-infinities"]}
        for compiler in filter(shutil.which, own):
            for flags in unsafe + own[compiler] + safe:
                command = [compiler, "-std=c++20", "-O2", f"-I{REPOSITORY / 'include'}", "-c"]
                done = subprocess.run(
                    [*command, *flags.split(), source, "-o", self.folder / "flags.o"],
                    capture_output=True,
                    text=True,
                )
                with self.subTest(compiler=compiler, flags=flags):
                    self.assertEqual(done.returncode == 0, flags in safe, done.stderr)
                    self.assertEqual("ccnn: " in done.stderr, flags not in safe, done.stderr)

    def test_each_misfit_is_explained_in_a_sentence(self):
        commands = (PROGRAMS.parent / "compile_commands.json").read_text()
        eigen = re.search(r"-isystem (\S*eigen\S*)", commands)[1]
        calls = "".join(f"void g{i}() {{ (void){call}; }}\n" for i, call in enumerate(BATCHED))
        # Unevaluated, since the return type already holds the assertion and the body is slow.
        calls += "".join(f"using T{i} = decltype({call});\n" for i, call in enumerate(ON_EIGEN))
        (self.folder / "misfits.cpp").write_text(PREAMBLE + FITTING + calls)
        is_clang = "clang" in self.shell("c++", "--version")
        flags = ["-std=c++20", "-fsyntax-only", f"-I{REPOSITORY / 'include'}", f"-I{eigen}"]
        done = subprocess.run(
            ["c++", *flags, *["-ferror-limit=0"] * is_clang, self.folder / "misfits.cpp"],
            capture_output=True,
            text=True,
        )
        errors = [
            line for line in done.stderr.splitlines() if re.search("static.assert.* failed", line)
        ]
        expected = [re.match(r"\w+", call)[0] + ": " + words for call, words in BATCHED.items()]
        expected += ON_EIGEN.values()
        for sentence in expected:
            found = sum(sentence in error for error in errors)
            self.assertEqual(found, expected.count(sentence), f"{sentence}\n{done.stderr}")
        if not is_clang:  # clang adds a second error where the assertion is in a return type.
            self.assertEqual(done.stderr.count(" error: "), len(expected), done.stderr)
