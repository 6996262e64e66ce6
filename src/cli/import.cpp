// `spillway import`: moves a single router's stored data into a cluster.
#ifdef SPILLWAY_CLUSTER

#include "cluster/store/import.hpp"

#include <iostream>

#include "base/log.hpp"
#include "cli/commands.hpp"
#include "cli/flags.hpp"
#include "cli/process_log.hpp"
#include "config/config.hpp"

namespace spillway::cli {
namespace {

constexpr const char* kImportExamples = R"(Example:
  spillway import --config node-a.toml --data-dir spillway-data
      Stop the single router first, and start the nodes afterwards. The directory is left as it is,
      and an import that was interrupted goes on when it is run again.

Exit status: 0 on success, 1 if the data cannot be moved, 2 for a wrong flag or configuration.)";

struct ImportFlags {
  std::string config_file;
  std::string data_dir;
};

Status import_realms(const ImportFlags& flags) {
  RouterOptions options;
  options.config_file = flags.config_file;
  options.data_dir = flags.data_dir;
  const auto config = config::load_config(options);
  if (!config) throw CommandExit(Status::bad_usage, config.error().message);
  if (!config->cluster) {
    throw CommandExit(Status::bad_usage, flags.config_file + " has no [cluster] table");
  }
  if (std::error_code ignored; !std::filesystem::is_directory(config->data_dir, ignored)) {
    throw CommandExit(Status::bad_usage,
                      "there is no data directory " + quote(config->data_dir.string()));
  }
  const ProcessLog log({.level = "warn"});
  for (const config::RealmConfig& realm : config->realms) {
    const auto moved =
        cluster::jetstore::import_realm(*config->cluster, config->data_dir, realm.name);
    if (!moved) {
      throw CommandExit(Status::failed,
                        fmt::format("realm {}: {}", quote(realm.name), moved.error().message));
    }
    std::cout << fmt::format("{}: {} streams, {} events, {} queues, {} schedules\n", realm.name,
                             moved->streams, moved->events, moved->queues, moved->schedules);
  }
  return Status::success;
}

}  // namespace

Run define_import(CLI::App& command) {
  const auto flags = std::make_shared<ImportFlags>();
  command.description("Move a single router's streams, queues and schedules into a cluster")
      ->footer(kImportExamples);
  add_text_flag(command, "--config", "FILE", flags->config_file,
                "A node's configuration, with its [cluster]")
      ->required();
  add_text_flag(command, "--data-dir", "DIR", flags->data_dir,
                "The single router's (default: the file's data_dir)");
  return [flags] { return import_realms(*flags); };
}

}  // namespace spillway::cli

#endif
