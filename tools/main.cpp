// The main() of every program. The programs themselves are compiled together, which takes a
// fraction of the time, and the build names the one to run.
#include "entry_points.hpp"

int main(int argc, char** argv) { return tools::CCNN_ENTRY_POINT(argc, argv); }
