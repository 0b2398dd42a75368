#include "support/command_line.hpp"

#include <poll.h>
#include <unistd.h>

#include <iostream>

#include "support/processes.hpp"
#include "support/progress.hpp"
#include "support/signals.hpp"

namespace tools {
namespace {

ccnn::Settings flags_by_name;

void note_flags(CLI::App const& app) {
  for (auto const* const option : app.get_options()) {
    std::string const flag = option->get_name();
    if (!flag.starts_with("--")) continue;
    std::string name = '`' + flag.substr(2) + '`';
    std::replace(name.begin(), name.end(), '-', '_');
    flags_by_name.emplace(name, flag);
  }
}

/// The message with what the user of a program can do about it.
std::string explained(ccnn::Error const& error) {
  std::string message = with_flags(error.what());
  if (message.starts_with("out of memory") && flags_by_name.contains("`batch`"))
    return message + "; lower --batch or --size";
  if (dynamic_cast<ImageError const*>(&error) == nullptr) return message;
  return message + "; --skip-bad-images leaves such files out";
}

int parse_and_run(int argc, char** argv, std::function<void(CLI::App&)> const& define,
                  std::function<void(CLI::App const&)> const& run) {
  CLI::App app;
  app.set_version_flag(
      "--version",
      text("ccnn ", CCNN_VERSION_MAJOR, '.', CCNN_VERSION_MINOR, '.', CCNN_VERSION_PATCH),
      "Print ccnn's version and exit");
  define(app);
  note_flags(app);
  auto const refuse = [&](CLI::Error const& error) {
    if (is_first_process()) app.exit(error);  // Every process has the same command line.
    return error.get_exit_code() == 0 ? 0 : 2;
  };
  try {
    app.parse(argc, argv);
    run(app);
  } catch (CLI::Error const& error) {
    if (int const status = refuse(error); status != 0) return status;
  } catch (ccnn::OptionError const& error) {
    return refuse(CLI::ValidationError(printable(with_flags(error.what()))));
  } catch (ccnn::Error const& error) {
    throw ccnn::Error(explained(error));
  }
  if (std::cout.flush()) return 0;
  // A program prints last, so this is still the cause of a write that failed earlier.
  std::string const cause = std::generic_category().message(errno);
  pollfd output{STDOUT_FILENO, 0, 0};
  if (::poll(&output, 1, 0) > 0 && (output.revents & POLLERR) != 0) {
    std::signal(SIGPIPE, SIG_DFL);  // The reader has had enough, as `head` has: end without a word.
    std::raise(SIGPIPE);
  }
  throw ccnn::FileError("standard output cannot be written: " + cause);
}

}  // namespace

std::string with_flags(std::string message) {
  for (auto const& [name, flag] : flags_by_name) {
    for (auto at = message.find(name); at != std::string::npos; at = message.find(name, at))
      message.replace(at, name.size(), flag);
  }
  return message;
}

void refuse(CLI::App const& app, bool is_unfit, std::vector<std::string> const& names,
            char const* why) {
  for (auto const& name : names) {
    if (is_unfit && app.count(name) > 0) throw CLI::ValidationError(name, why);
  }
}

void refuse_all_but(CLI::App const& app, std::set<std::string> const& taken, char const* why) {
  for (auto const* const option : app.get_options()) {
    auto const& group = option->get_group();
    if (option->count() > 0 && option->nonpositional() && group != "Hardware and output" &&
        !taken.contains(option->get_name()) && !taken.contains(group))
      throw CLI::ValidationError(option->get_name(), why);
  }
}

CLI::Validator within(double low, double high) {
  return {[range = Range{low, high}](std::string const& word) {
            double value = 0;
            bool const fits = std::istringstream(word) >> value && range.contains(value);
            return fits ? std::string() : '"' + word + "\" is not a number " + range.words();
          },
          ""};
}

void add_options(CLI::App& app, CommonOptions& options) {
  OptionList list;
  list.group = "Hardware and output";
  list.add("backend", options.backend,
           "Where to compute. reference is slow, plain code to check the others by.",
           {.choices = {"cpu", "cuda", "reference"}, .usual = "cpu"});
  list.add("threads", options.threads, "The CPU threads to use", {.usual = "one for each core"});
  list.add("fused", options.fused,
           "On CUDA, use the library's own routines in place of cuBLAS and cuSOLVER");
  list.add("tf32", options.tf32, "On CUDA, make convolutions faster and less precise");
  list.add("json", options.json, "Print the report as one JSON object");
  add_options(app, list);
  app.get_option("--threads")->check(within(1, 1024));
}

void add_options(CLI::App& app, OptionList const& list) {
  for (auto const& option : list) {
    auto const help = option.help + (option.usual.empty() ? "" : "\n  default: " + option.usual);
    auto* const flag = option.type.empty()
                           ? app.add_flag_callback(
                                 option.flag, [set = option.set] { set("true"); }, help)
                           : app.add_option_function<std::string>(option.flag, option.set, help);
    flag->group(option.group)->type_name(option.choices.empty() ? option.type : "WORD");
    if (!option.choices.empty()) flag->check(CLI::IsMember(option.choices));
    if (option.type == "N,N,N") flag->expected(1, 3)->join(',');
    flags_by_name['`' + option.name + '`'] = option.flag;
  }
}

CLI::Option* add_options(CLI::App& app, OptionList const& list, std::optional<std::string>& data) {
  auto* const flag = app.add_option(
      "--data", data,
      "A folder with a folder of images for each class, a CSV file with the columns\npath and "
      "label, or the folder of a published data set\n  default: Fashion-MNIST");
  add_options(app, list);
  for (char const* const name : {"--overwrite", "--save-every"})
    app.get_option(name)->needs("--out");
  return flag;
}

void add_listing_options(CLI::App& app, ccnn::ManifestOptions& manifest, bool& skip_bad_images) {
  OptionList list;
  add_skip_option(list, skip_bad_images);
  add_manifest_options(list, manifest);
  add_options(app, list);
}

void show(ccnn::DataNotes const& notes) {
  if (!is_first_process()) return;
  for (auto const& line : ccnn::describe(notes)) std::cerr << with_flags(line) << '\n';
}

std::filesystem::path data_or_fashion_mnist(std::optional<std::string> const& data) {
  if (data) return *data;
  char const* const chosen = std::getenv("CCNN_FASHION_MNIST");
  std::filesystem::path folder = chosen != nullptr ? chosen : "/usr/share/datasets/fashion-mnist";
  require_of_file(is_idx_folder(folder), folder,
                  "Fashion-MNIST is not there; run ./run demo to fetch it, or give --data");
  return folder;
}

void add_layout_option(CLI::App& app, std::optional<grassmann::MapLayout>& layout) {
  auto* const last = app.add_flag_callback(
      "--channels-last", [&layout] { layout = grassmann::MapLayout::channels_last; },
      "The npy array is (maps, positions, channels) or (maps, height, width, channels), as\n"
      "a transformer's tokens are");
  app.add_flag_callback(
         "--channels-first", [&layout] { layout = grassmann::MapLayout::channels_first; },
         "The channels come right after the maps. That is the default, unless the shape\n"
         "leaves it in doubt, or a model says otherwise.")
      ->excludes(last);
}

int run_program(int argc, char** argv, std::function<void(CLI::App&)> const& define,
                std::function<void(CLI::App const&)> const& run) noexcept {
  survive_closed_streams();
  try {
    return parse_and_run(argc, argv, define, run);
  } catch (std::bad_alloc const&) {
    end_progress();
    std::cerr << "error: out of memory; use a smaller --batch or --size\n";
  } catch (std::exception const& error) {
    end_progress();
    std::cerr << "error: " + printable(error.what()) + '\n';
  }
  abort_all_processes(1);  // The others would wait for this one for ever.
  return 1;
}

}  // namespace tools
