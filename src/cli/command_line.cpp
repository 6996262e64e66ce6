#include "cli/command_line.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cerrno>
#include <iostream>
#include <map>
#include <string>
#include <vector>

#include "base/log.hpp"
#include "cli/commands.hpp"
#include "cli/control_socket.hpp"
#include "cli/flags.hpp"
#include "cli/serve.hpp"
#include "config/config.hpp"

namespace spillway::cli {
namespace {

constexpr const char* kOverview = R"(Examples:
  spillway
      Serve the realm "realm1" on ws://127.0.0.1:8080.
  spillway --config spillway.toml
      Serve what a file describes. `spillway serve --help` lists the router's flags.
  spillway sub greetings
  spillway pub greetings hello
      Print a topic's events, and publish one.

Each command has a --help of its own.)";

constexpr const char* kServeExamples = R"(Examples:
  spillway
      Serve the realm "realm1" on ws://127.0.0.1:8080.
  spillway --realm shop --listen ws://127.0.0.1:9000 --listen unix:///tmp/shop.sock
      Serve another realm, over WebSocket and over a raw socket.
  spillway check --config spillway.toml && spillway --config spillway.toml
      Check a configuration, then serve it. Flags override the file.
  spillway --config spillway.toml --set cluster.node=a --set listener.0.metrics=false
      Override single keys, now and at every reload.

Exit status: 0 on success, 1 if the router cannot start, 2 for a wrong flag or configuration.)";

constexpr const char* kReloadExamples = R"(Examples:
  spillway --config spillway.toml --control-socket control &
  spillway reload --control-socket control
      Apply the changes to spillway.toml, or say why the router cannot.

Exit status: 0 if it reloaded, 1 if it did not, 2 for a wrong flag.)";

struct Flags {
  std::string config_file;
  std::string data_dir;
  std::string control_socket;
  std::vector<std::string> assignments;
  LogSettings log;
  RouterOptions overrides;
};

void add_router_flags(CLI::App& command, Flags& flags) {
  add_text_flag(command, "--config", "FILE", flags.config_file, "A configuration, in TOML");
  command
      .add_option("--set", flags.assignments,
                  "Override a key of the configuration; may be repeated")
      ->type_name("KEY=VALUE")
      ->allow_extra_args(false);
  command
      .add_option("--listen", flags.overrides.listen,
                  "ws://HOST:PORT, tcp://HOST:PORT or unix:///PATH; may be repeated")
      ->type_name("URL")
      ->allow_extra_args(false);
  command.add_option("--realm", flags.overrides.realms, "A realm to serve; may be repeated")
      ->type_name("NAME")
      ->allow_extra_args(false);
  add_text_flag(command, "--data-dir", "DIR", flags.data_dir,
                "Where backlogs spill (default: spillway-data)");
  command
      .add_option_function<unsigned>(
          "--threads", [&flags](unsigned count) { flags.overrides.threads = count; },
          "Threads that route (default: 0, one for each core)")
      ->type_name("N")
      ->check(CLI::Range(0U, config::kMaxThreads).description(""));
}

CLI::Option* add_control_flag(CLI::App& command, Flags& flags, const std::string& description) {
  return add_text_flag(command, "--control-socket", "PATH", flags.control_socket, description)
      ->envname("SPILLWAY_CONTROL_SOCKET");
}

// Returns the arguments without the program's name, reversed as CLI11 expects, and with the default
// command `serve` inserted.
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

Status fail(Status status, std::string_view cause, const LogSettings& settings = {}) {
  if (settings.json) {
    const ProcessLog log({.json = true});
    spdlog::error("{}", cause);
  } else {
    std::cerr << "spillway: " << cause << '\n';
  }
  return status;
}

// If stdin, stdout or stderr is closed, the first socket would get its number and then receive the
// output or the log.
void occupy_standard_descriptors() {
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(descriptor, F_GETFD) < 0 && errno == EBADF) ::open("/dev/null", O_RDONLY);
  }
}

// Calls `read` only once, because the file may be a pipe or may change between reads.
Expected<config::Config> configure(const Flags& flags, config::ReadText& read) {
  RouterOptions options = flags.overrides;
  options.data_dir = flags.data_dir;
  const auto text = flags.config_file.empty() ? std::string() : read(flags.config_file);
  if (!text) return text.error();
  auto config = config::parse_config(*text, flags.config_file, options, flags.assignments);
  if (!config) return config;
  if (config::check_callbacks(*config, options)) {
    return Failure{flags.config_file + ": a callback needs a program that embeds the router"};
  }
  if (!config->listeners.empty()) return config;
  options.listen.emplace_back(config::kDefaultUrl);
  return config::parse_config(*text, flags.config_file, options, flags.assignments);
}

void report_valid(const std::string& file, const config::Config& config) {
  std::cout << file << ": ok\n";
  for (const auto& listener : config.listeners) {
    std::cout << "  listener " << to_string(listener.url) << '\n';
  }
  for (const auto& realm : config.realms) std::cout << "  realm " << realm.name << '\n';
}

Run define_serve(CLI::App& command, Flags& flags) {
  command.description("Run the router (the default command)")->footer(kServeExamples);
  add_router_flags(command, flags);
  add_control_flag(command, flags, "A Unix socket to make, for `spillway reload`");
  command
      .add_option("--log-level", flags.log.level,
                  "trace, debug, info (default), warn, error or off")
      ->type_name("LEVEL")
      ->check(CLI::IsMember({"trace", "debug", "info", "warn", "error", "off"}).description(""));
  command
      .add_option_function<std::string>(
          "--log-format", [&flags](const std::string& name) { flags.log.json = name == "json"; },
          "text (default), or json for one dictionary a line")
      ->type_name("FORMAT")
      ->check(CLI::IsMember({"text", "json"}).description(""));
  return [&flags] {
    auto config = configure(flags, config::read_text_file);
    if (!config) return fail(Status::bad_usage, config.error().message, flags.log);
    try {
      const auto reread = [&flags] { return configure(flags, config::reread_text_file); };
      serve(std::move(*config), reread, flags.log, flags.control_socket);
    } catch (const std::exception& error) {
      return fail(Status::failed, error.what(), flags.log);
    }
    return Status::success;
  };
}

Run define_check(CLI::App& command, Flags& flags) {
  command.description("Check a configuration, and serve nothing")->footer(kServeExamples);
  add_router_flags(command, flags);
  return [&flags] {
    if (flags.config_file.empty() && flags.assignments.empty()) {
      return fail(Status::bad_usage, "--config is required\nSee `spillway check --help`.");
    }
    const auto config = configure(flags, config::read_text_file);
    if (!config) return fail(Status::bad_usage, config.error().message);
    report_valid(flags.config_file.empty() ? "--set" : flags.config_file, *config);
    return Status::success;
  };
}

Run define_reload(CLI::App& command, Flags& flags) {
  command.description("Make a running router read its configuration again")
      ->footer(kReloadExamples);
  add_control_flag(command, flags, "The router's control socket")->required();
  return [&flags] {
    const ReloadOutcome keys = request_reload(flags.control_socket);
    if (!keys) return fail(Status::failed, "not reloaded: " + keys.error().message);
    if (!keys->empty()) {
      std::cerr << fmt::format("spillway: reloaded, but these changes need a restart: {}\n",
                               fmt::join(*keys, ", "));
    }
    return Status::success;
  };
}

// Such as "stream load ", or nothing.
std::string chosen_words(const CLI::App& command) {
  const auto parsed = command.get_subcommands();
  return parsed.empty() ? "" : parsed.front()->get_name() + " " + chosen_words(*parsed.front());
}

Status parse_and_run(int argc, char** argv) {
  Flags flags;
  CLI::App app{"A WAMP router that never loses an event silently.", "spillway"};
  app.require_subcommand(0, 1);
  std::map<std::string, Run> commands;
  commands["serve"] = define_serve(*app.add_subcommand("serve"), flags);
  commands["check"] = define_check(*app.add_subcommand("check"), flags);
  commands["reload"] = define_reload(*app.add_subcommand("reload"), flags);
  commands["pub"] = define_pub(*app.add_subcommand("pub"));
  commands["sub"] = define_sub(*app.add_subcommand("sub"));
  commands["call"] = define_call(*app.add_subcommand("call"));
  commands["top"] = define_top(*app.add_subcommand("top"));
  commands["stream"] = define_stream(*app.add_subcommand("stream"));
  commands["verify"] = define_verify(*app.add_subcommand("verify"));
#ifdef SPILLWAY_CLUSTER
  commands["import"] = define_import(*app.add_subcommand("import"));
#endif
  app.set_version_flag("--version", "spillway " SPILLWAY_VERSION);
  app.footer(kOverview);

  const auto chosen = [&app] {
    const auto parsed = app.get_subcommands();
    return parsed.empty() ? "serve" : parsed.front()->get_name();
  };
  try {
    app.parse(arguments_from(argc, argv));
  } catch (const CLI::Success& done) {
    app.exit(done);
    return Status::success;
  } catch (const CLI::ParseError& error) {
    return fail(Status::bad_usage,
                fmt::format("{}\nSee `spillway {}--help`.", error.what(), chosen_words(app)));
  }
  return run_and_report(commands.at(chosen()));
}

}  // namespace

int run_command_line(int argc, char** argv) {
  occupy_standard_descriptors();
  return static_cast<int>(parse_and_run(argc, argv));
}

}  // namespace spillway::cli
