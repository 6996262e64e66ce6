// `spillway verify`: the full check of a single router's databases.
#include <algorithm>
#include <filesystem>
#include <iostream>
#include <string>
#include <vector>

#include "base/log.hpp"
#include "cli/commands.hpp"
#include "cli/flags.hpp"
#include "config/config.hpp"
#include "store/sqlite/verification.hpp"

namespace spillway::cli {
namespace {

constexpr const char* kVerifyExamples = R"(Examples:
  spillway verify --data-dir /var/lib/spillway
      Reads every database there, and lists what is damaged. The router may be running.
  spillway verify /backup/realm1.db
      Checks a backup.

Exit status: 0 if all is whole, 1 if something is damaged or cannot be checked, 2 for a wrong flag
or path.)";

struct VerifyFlags {
  std::string config_file;
  std::string data_dir;
  std::vector<std::string> paths;
};

std::filesystem::path data_directory_of(const VerifyFlags& flags) {
  if (!flags.data_dir.empty()) return flags.data_dir;
  RouterOptions options;
  options.config_file = flags.config_file;
  const auto config = config::load_config(options);
  if (!config) throw CommandExit(Status::bad_usage, config.error().message);
  return config->data_dir;
}

// The path is a database, a data directory, or any folder of databases.
std::vector<std::filesystem::path> databases_at(const std::filesystem::path& path) {
  namespace fs = std::filesystem;
  std::error_code error;
  if (fs::is_regular_file(path, error)) return {path};
  const fs::path folder = fs::is_directory(path / "streams", error) ? path / "streams" : path;
  std::vector<fs::path> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    if (entry.path().extension() == ".db") files.push_back(entry.path());
  }
  if (files.empty()) {
    throw CommandExit(Status::bad_usage,
                      fmt::format("found no database at {}{}", quote(path.string()),
                                  error ? ": " + error.message() : ""));
  }
  std::ranges::sort(files);
  return files;
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

bool verify_and_print(const std::filesystem::path& file) {
  const auto found = store::verify_database(file);
  std::string text;
  if (!found) {
    text = "cannot be checked: " + found.error().message;
  } else if (found->fault_count == 0) {
    text = fmt::format("ok: {}, {}, {}, {}", counted(found->streams, "stream"),
                       counted(found->events, "event"), counted(found->queues, "queue"),
                       counted(found->schedules, "schedule"));
    if (found->version == 1) text += " (only the structure: format version 1 has no checksums)";
  } else {
    text = "damaged: " + counted(found->fault_count, "fault");
    for (const std::string& fault : found->faults) text += "\n  " + fault;
    if (const std::uint64_t more = found->fault_count - found->faults.size(); more > 0)
      text += fmt::format("\n  and {} more", more);
  }
  std::cout << file.string() << ": " << text << '\n' << std::flush;
  return found && found->fault_count == 0;
}

Status verify_databases(const VerifyFlags& flags) {
  std::vector<std::filesystem::path> files;
  if (flags.paths.empty()) files = databases_at(data_directory_of(flags));
  for (const std::string& path : flags.paths) {
    for (auto& file : databases_at(path)) files.push_back(std::move(file));
  }
  bool is_whole = true;
  for (const auto& file : files) is_whole = verify_and_print(file) && is_whole;
  return is_whole ? Status::success : Status::failed;
}

}  // namespace

Run define_verify(CLI::App& command) {
  const auto flags = std::make_shared<VerifyFlags>();
  command.description("Check every record in a single router's databases")->footer(kVerifyExamples);
  CLI::Option* paths = add_positional_list(command, "PATH", flags->paths,
                                           "Databases or their folders, in place of the router's");
  add_text_flag(command, "--config", "FILE", flags->config_file,
                "The router's configuration, for its data_dir")
      ->excludes(paths);
  add_text_flag(command, "--data-dir", "DIR", flags->data_dir,
                "The router's data directory (default: as for the router)")
      ->excludes(paths);
  return [flags] { return verify_databases(*flags); };
}

}  // namespace spillway::cli
