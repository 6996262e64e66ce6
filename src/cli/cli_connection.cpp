#include "cli/cli_connection.hpp"

#include <sys/eventfd.h>
#include <unistd.h>

#include <cstdlib>

#include "base/log.hpp"
#include "cli/flags.hpp"
#include "client/errors.hpp"
#include "config/text_file.hpp"

namespace spillway::cli {
namespace {

std::string secret_from(const ConnectionFlags& flags) {
  if (!flags.secret_file.empty()) {
    auto secret = config::read_secret_file(flags.secret_file);
    if (!secret) throw CommandExit(Status::bad_usage, secret.error().message);
    return std::move(*secret);
  }
  const std::string& method = flags.client.authmethod;
  const bool is_needed = method == "ticket" || method == "wampcra" || method == "cryptosign";
  if (!is_needed || !flags.client.secret.empty()) return flags.client.secret;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing changes the environment.
  if (const char* secret = std::getenv("SPILLWAY_SECRET")) return secret;
  throw CommandExit(Status::bad_usage,
                    "--authmethod " + method + " needs --secret-file, SPILLWAY_SECRET or --secret");
}

Status status_of_joining(const Error& error) {
  const std::string& uri = error.uri();
  if (uri == client::kInvalidArgument) return Status::bad_usage;
  const bool is_unreachable = uri == client::kNetworkFailure || uri == client::kTimeout ||
                              uri == client::kProtocolViolation;
  return is_unreachable ? Status::disconnected : Status::not_admitted;
}

}  // namespace

void add_connection_flags(CLI::App& command, ConnectionFlags& flags) {
  const auto add = [&](const char* name, const char* type, std::string& value, const char* help) {
    return add_text_flag(command, name, type, value, help)->group("Connection");
  };
  ClientOptions& client = flags.client;
  add("--url", "URL", flags.url, "ws, wss, tcp, tls or unix (default: ws://127.0.0.1:8080)")
      ->envname("SPILLWAY_URL");
  add("--realm", "NAME", client.realm, "The realm to join (default: realm1)")
      ->envname("SPILLWAY_REALM");
  add("--authmethod", "METHOD", client.authmethod,
      "anonymous (default), ticket, wampcra, cryptosign or tls")
      ->check(
          CLI::IsMember({"anonymous", "ticket", "wampcra", "cryptosign", "tls"}).description(""));
  add("--authid", "NAME", client.authid, "Who logs in; a token needs none");
  add("--authrole", "NAME", client.authrole, "The role to ask for");
  CLI::Option* file = add("--secret-file", "FILE", flags.secret_file,
                          "Has the ticket, password or hex key (default: $SPILLWAY_SECRET)");
  add("--secret", "TEXT", client.secret, "The same, where other users can see it")->excludes(file);
  add("--tls-ca", "FILE", client.tls.ca, "The authorities to trust (default: the system's)");
  add("--tls-certificate", "FILE", client.tls.certificate, "A certificate to show");
  add("--tls-key", "FILE", client.tls.key, "Its key (default: in the same file)");
  add_duration_flag(
      command, "--timeout", [&flags](auto timeout) { flags.timeout = timeout; },
      "For joining and leaving (default: 10s), and each call (default: none)")
      ->group("Connection");
}

ClientOptions client_options(const ConnectionFlags& flags) {
  ClientOptions options = flags.client;
  options.secret = secret_from(flags);
  options.timeout = flags.timeout.value_or(options.timeout);
  return options;
}

CommandExit cannot_join(const ConnectionFlags& flags, const Error& error) {
  return {status_of_joining(error),
          fmt::format("cannot join {} at {}: {}", flags.client.realm, flags.url, error.what())};
}

CliConnection::CliConnection(const ConnectionFlags& flags)
    : answered_(::eventfd(0, EFD_CLOEXEC)), client_(join(flags)) {}

Client CliConnection::join(const ConnectionFlags& flags) {
  ClientOptions options = client_options(flags);
  options.on_end = [this](const SessionEnd& end) { on_end(end); };
  options.on_handler_error = [this](const std::exception_ptr& thrown) {
    try {
      std::rethrow_exception(thrown);
    } catch (const CommandExit& reason) {
      stop(reason);
    } catch (const std::exception& error) {
      stop({Status::failed, error.what()});
    }
  };
  try {
    return Client::connect(flags.url, std::move(options));
  } catch (const Error& error) {
    throw cannot_join(flags, error);
  }
}

void CliConnection::on_end(const SessionEnd& end) {
  if (is_leaving_ && end.reason == "wamp.close.goodbye_and_out") return;
  std::string cause = "the session ended: " + end.reason;
  if (!end.message.empty()) cause += ": " + end.message;
  if (end.dropped == 0) return stop({Status::disconnected, cause});
  stop({Status::events_lost, fmt::format("{}; it lost {} events in all", cause, end.dropped)});
}

void CliConnection::await(const PendingCall& call) const {
  call.then([this](const PendingCall&) { ::eventfd_write(answered_.get(), 1); });
  try {
    wait({.input = answered_.get()});
  } catch (const CommandExit& stop) {
    // The end of the session settles the call, which may have had its result just before.
    if (stop.status() != Status::disconnected) throw;
  }
  eventfd_t count = 0;
  ::eventfd_read(answered_.get(), &count);
}

void CliConnection::leave() {
  is_leaving_ = client_.is_joined();
  client_.leave();
  throw_if_stopping();
}

CommandExit CliConnection::exit_for(const Error& error) {
  try {
    if (status_of(error) == Status::disconnected) leave();
  } catch (const CommandExit& end) {
    return end;
  }
  return {status_of(error), error.what()};
}

}  // namespace spillway::cli
