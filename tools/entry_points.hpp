// The programs. Each takes its command line, and returns its exit status.
#pragma once

namespace tools {

int run_ccnn_identify(int argc, char** argv);
int run_ccnn_verify(int argc, char** argv);
int run_grassmann_classify(int argc, char** argv);
int run_grassmann_pool(int argc, char** argv);
int run_grassmann_retrieve(int argc, char** argv);
int run_predict(int argc, char** argv);

}  // namespace tools
