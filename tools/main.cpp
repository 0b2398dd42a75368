// The main() of every program. The programs themselves are compiled together, which takes a
// fraction of the time, and the build names the one to run.
namespace tools {
int CCNN_ENTRY_POINT(int argc, char** argv);
}

int main(int argc, char** argv) { return tools::CCNN_ENTRY_POINT(argc, argv); }
