"""What a C++ program written against commit 1317012 relies on.

package/test_package.py builds and runs that release's programs, and io/model_file_test.cpp opens
its files. This holds both sets to what they were, so put new programs in new files.
"""

from package.user_project import UserProjectTest
from programs.harness import REPOSITORY

RELEASE = REPOSITORY / "tests/release"


class Headers(UserProjectTest):
    def test_the_released_programs_and_files_are_unchanged(self):
        self.shell("sha256sum", "--check", RELEASE / "frozen.sha256", cwd=RELEASE.parent)

    def test_each_public_header_is_installed_and_compiles(self):
        headers = (RELEASE / "headers.txt").read_text().split()
        prefix = self.install()
        for header in headers:
            self.assertTrue((self.folder / "prefix/include" / header).is_file(), header)
        lines = []
        for name in headers:
            if name.startswith("ccnn/parallel/") and name.endswith(".hpp"):
                lines += ["#ifdef WITH_MPI", f"#include <{name}>", "#endif"]
            elif name.endswith(".hpp"):  # The CUDA build compiles the others.
                lines += [f"#include <{name}>"]
        (self.folder / "all.cpp").write_text("\n".join(lines) + "\n")
        (self.folder / "CMakeLists.txt").write_text(
            """cmake_minimum_required(VERSION 3.25)
            project(user CXX)
            find_package(ccnn REQUIRED)
            add_library(headers OBJECT all.cpp)
            target_link_libraries(headers ccnn::ccnn ccnn::grassmann ccnn::io ccnn::images)
            if(NOT TARGET ccnn::cuda OR NOT TARGET ccnn::mpi)
              message(FATAL_ERROR "a released target is gone")
            elseif(MPI_CXX_FOUND)
              target_link_libraries(headers ccnn::mpi)
              target_compile_definitions(headers PRIVATE WITH_MPI)
            endif()"""
        )
        self.shell("cmake", "-GNinja", "-S.", "-Bbuild", prefix)
        self.shell("cmake", "--build", "build")
