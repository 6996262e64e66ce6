#include "router/command_line.hpp"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <iostream>
#include <string>
#include <vector>

#include "router/config.hpp"
#include "router/reload.hpp"
#include "router/serve.hpp"

namespace spillway::router {
namespace {

constexpr int kCannotStart = 1;
constexpr int kBadUsage = 2;

constexpr const char* kExamples = R"(Examples:
  spillway
      Serve the realm "realm1" on ws://127.0.0.1:8080.
  spillway --realm shop --listen ws://127.0.0.1:9000 --listen unix:///tmp/shop.sock
      Serve another realm, over WebSocket and over a raw socket.
  spillway check --config spillway.toml && spillway --config spillway.toml
      Check a configuration, then serve it. Flags override the file.

Exit status: 0 on success, 1 if the router cannot start, 2 for a wrong flag or configuration.)";

struct Flags {
  std::string config_file;
  std::string data_dir;
  std::string log_level = "info";
  RouterOptions overrides;
};

void add_router_flags(CLI::App& command, Flags& flags) {
  // An unset shell variable must not pass for an absent flag.
  const CLI::Validator not_empty{
      [](const std::string& value) { return value.empty() ? "the value is empty" : ""; }, ""};
  command.add_option("--config", flags.config_file, "A configuration, in TOML")
      ->type_name("FILE")
      ->check(not_empty);
  command
      .add_option("--listen", flags.overrides.listen,
                  "ws://HOST:PORT, tcp://HOST:PORT or unix:///PATH; may be repeated")
      ->type_name("URL")
      ->allow_extra_args(false);
  command.add_option("--realm", flags.overrides.realms, "A realm to serve; may be repeated")
      ->type_name("NAME")
      ->allow_extra_args(false);
  command.add_option("--data-dir", flags.data_dir, "Where backlogs spill (default: spillway-data)")
      ->type_name("DIR")
      ->check(not_empty);
  command
      .add_option_function<unsigned>(
          "--threads", [&flags](unsigned count) { flags.overrides.threads = count; },
          "Threads that route (default: 0, one for each core)")
      ->type_name("N")
      ->check(CLI::Range(0U, kMaxThreads).description(""));
}

// Without the program's name, last first as CLI11 takes them, and with `serve` spelled out.
std::vector<std::string> arguments_from(int argc, char** argv) {
  std::vector<std::string> arguments(argv + std::min(argc, 1), argv + argc);
  const auto is_flag_of_serve = [](const std::string& first) {
    return first.starts_with('-') && first != "-h" && first != "--help" && first != "--version";
  };
  if (arguments.empty() || is_flag_of_serve(arguments.front())) {
    arguments.insert(arguments.begin(), "serve");
  }
  std::reverse(arguments.begin(), arguments.end());
  return arguments;
}

int fail(int status, std::string_view cause) {
  std::cerr << "spillway: " << cause << '\n';
  return status;
}

// `read` is called once: the file may be a pipe, or change meanwhile.
Expected<Config> configure(const Flags& flags,
                           Expected<std::string> (&read)(const std::filesystem::path&)) {
  RouterOptions options = flags.overrides;
  options.data_dir = flags.data_dir;
  const auto text = flags.config_file.empty() ? std::string() : read(flags.config_file);
  if (!text) return text.error();
  auto config = parse_config(*text, flags.config_file, options);
  if (!config) return config;
  if (check_callbacks(*config, options)) {
    return Failure{flags.config_file + ": a callback needs a program that embeds the router"};
  }
  if (!config->listeners.empty()) return config;
  options.listen.emplace_back(kDefaultUrl);
  return parse_config(*text, flags.config_file, options);
}

void report_valid(const std::string& file, const Config& config) {
  std::cout << file << ": ok\n";
  for (const auto& listener : config.listeners) {
    std::cout << "  listener " << to_string(listener.url) << '\n';
  }
  for (const auto& realm : config.realms) std::cout << "  realm " << realm.name << '\n';
}

}  // namespace

int run_command_line(int argc, char** argv) {
  Flags flags;
  CLI::App app{"A WAMP router that never loses an event silently.", "spillway"};
  app.require_subcommand(0, 1);

  CLI::App& serve_command = *app.add_subcommand("serve", "Run the router (the default command)");
  add_router_flags(serve_command, flags);
  serve_command
      .add_option("--log-level", flags.log_level,
                  "trace, debug, info (default), warn, error or off")
      ->type_name("LEVEL")
      ->check(CLI::IsMember({"trace", "debug", "info", "warn", "error", "off"}).description(""));

  CLI::App& check_command =
      *app.add_subcommand("check", "Check a configuration, and serve nothing");
  add_router_flags(check_command, flags);
  check_command.get_option("--config")->required();

  // After the commands, which would inherit these.
  app.set_help_flag();
  app.set_help_all_flag("-h,--help", "Print this help and exit");
  app.set_version_flag("--version", "spillway " SPILLWAY_VERSION);
  app.footer(kExamples);

  try {
    app.parse(arguments_from(argc, argv));
  } catch (const CLI::Success& done) {
    return app.exit(done);
  } catch (const CLI::ParseError& error) {
    return fail(kBadUsage, std::string{error.what()} + "\nSee `spillway --help`.");
  }

  auto config = configure(flags, read_config_file);
  if (!config) return fail(kBadUsage, config.error().message);
  if (check_command.parsed()) {
    report_valid(flags.config_file, *config);
    return 0;
  }
  try {
    const auto reread = [&flags] { return configure(flags, reread_config_file); };
    serve(std::move(*config), reread, flags.log_level);
  } catch (const std::exception& error) {
    return fail(kCannotStart, error.what());
  }
  return 0;
}

}  // namespace spillway::router
