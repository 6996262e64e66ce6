// `spillway import`: moves a single router's stored data into a cluster.
#ifdef SPILLWAY_CLUSTER

#include "cluster/store/import.hpp"

#include <iostream>

#include "policy/log.hpp"
#include "router/config.hpp"
#include "router/process_log.hpp"
#include "router/tools/commands.hpp"
#include "router/tools/flags.hpp"

namespace spillway::router::tools {
namespace {

constexpr const char* kImportExamples = R"(Example:
  spillway import --config node-a.toml --data-dir spillway-data
      Stop the single router first, and start the nodes afterwards. The directory is left as it is,
      and an import that was interrupted goes on when it is run again.

Exit status: 0 on success, 1 if the data cannot be moved, 2 for a wrong flag or configuration.)";

Status import_realms(const RouterOptions& options) {
  const auto config = load_config(options);
  if (!config) throw Stop(Status::bad_usage, config.error().message);
  if (!config->cluster) {
    throw Stop(Status::bad_usage, options.config_file.string() + " has no [cluster] table");
  }
  if (std::error_code ignored; !std::filesystem::is_directory(config->data_dir, ignored)) {
    throw Stop(Status::bad_usage, "there is no data directory " + quote(config->data_dir.string()));
  }
  const ProcessLog log({.level = "warn"});
  for (const RealmConfig& realm : config->realms) {
    const auto moved =
        cluster::jetstore::import_realm(*config->cluster, config->data_dir, realm.name);
    if (!moved) {
      throw Stop(Status::failed,
                 fmt::format("realm {}: {}", quote(realm.name), moved.error().message));
    }
    std::cout << fmt::format("{}: {} streams, {} events, {} queues, {} schedules\n", realm.name,
                             moved->streams, moved->events, moved->queues, moved->schedules);
  }
  return Status::success;
}

}  // namespace

Run define_import(CLI::App& command) {
  const auto options = std::make_shared<RouterOptions>();
  command.description("Move a single router's streams, queues and schedules into a cluster")
      ->footer(kImportExamples);
  command
      .add_option("--config", options->config_file, "A node's configuration, with its [cluster]")
      ->type_name("FILE")
      ->check(refuse_empty)
      ->required();
  command
      .add_option("--data-dir", options->data_dir,
                  "The single router's (default: the file's data_dir)")
      ->type_name("DIR")
      ->check(refuse_empty);
  return [options] { return import_realms(*options); };
}

}  // namespace spillway::router::tools

#endif
