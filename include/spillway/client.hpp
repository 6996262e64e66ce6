// A WAMP session, in process or over a socket. Any thread may call it, and so may its handlers,
// which run in order on one thread of the client's own. See docs/embedding.md.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <spillway/error.hpp>
#include <spillway/message.hpp>
#include <spillway/provider.hpp>
#include <spillway/slow_client.hpp>
#include <spillway/value.hpp>
#include <string>
#include <string_view>

namespace spillway {

// For wss:// and tls://. Each names a PEM file. The router's chain and name are always verified.
struct TlsOptions {
  std::string ca;           // the authorities to trust; by default the system's
  std::string certificate;  // the client's own chain, if it is to show one
  std::string key;          // by default in the file of the certificate
};

// Has a client over a socket connect again when it loses its connection, ask again for its
// subscriptions, registrations and listeners, and resume after the last event that it handled.
struct ReconnectOptions {
  // What the router keeps the client's events under. By default it is random. With one of its own,
  // a program that is started again after a crash finds them too.
  std::string resume_id;

  // Each pause is between half of a limit and all of it. The limit doubles from the first to the
  // longest, and starts anew after a connection that has lasted for the longest.
  std::chrono::milliseconds first_pause{100};
  std::chrono::milliseconds longest_pause{5'000};
  // A router that is silent for this long is pinged, and after as long again the connection counts
  // as lost. Zero: never.
  std::chrono::milliseconds ping_after{10'000};

  // Why a connection ended or a try failed, and the pause before the next. Logged by default.
  std::function<void(const SessionEnd&, std::chrono::milliseconds pause)> on_disconnect;
  // Called once all has been asked for again, before the events that follow. Unless `resumed`,
  // events may have been missed, which is logged by default.
  std::function<void(bool resumed)> on_reconnect;
  // Called before each try, for a `secret` that replaces the last, such as a new token. If it
  // throws, that try fails and another follows.
  std::function<std::string()> renew_secret;
};

struct ClientOptions {
  std::string realm = "realm1";
  Serializer serializer = Serializer::msgpack;
  // In process it replaces the realm's policy. Over a socket the realm may refuse it.
  std::optional<SlowClientPolicy> slow_client;
  // For connecting and joining, and again for leaving.
  std::chrono::milliseconds timeout{10'000};

  // In process they name the session. Over a socket they are what it asks to be.
  std::string authid;
  std::string authrole;
  // Over a socket: "ticket", "wampcra" or "cryptosign", whose `secret` is the ticket, the password
  // or the private key in hex; or a method that needs no secret, such as "tls".
  std::string authmethod;
  std::string secret;
  TlsOptions tls;

  // Called once and last, however the session ends. With `reconnect`, when no other will follow.
  std::function<void(const SessionEnd&)> on_end;
  // Told what a handler threw. By default that is logged. The client goes on either way.
  std::function<void(std::exception_ptr)> on_handler_error;

  // Has no effect in process.
  std::optional<ReconnectOptions> reconnect;

  // How far publish_async and Streams::append_async may run ahead of the router's answers.
  std::size_t max_in_flight = 1024;
};

enum class Match : std::uint8_t { exact, prefix, wildcard };

// In each of these, `extra` is a dictionary of further WAMP options, sent as it is.
struct SubscribeOptions {
  Match match = Match::exact;
  // Called last if the router ends the subscription, with the URI of its reason.
  std::function<void(const std::string& reason)> on_revoked;
  Value extra;
};

struct PublishOptions {
  bool acknowledge = false;
  bool exclude_me = true;
  Value extra;
};

struct RegisterOptions {
  // Called last if the router ends the registration, with the URI of its reason.
  std::function<void(const std::string& reason)> on_revoked;
  Value extra;
};

struct CallOptions {
  // For the first result, and again for each further one. Past it the call fails with
  // wamp.error.timeout, and the callee is interrupted.
  std::optional<std::chrono::milliseconds> timeout;
  // Asks for progressive results, and is called with each of them before the call ends.
  std::function<void(const Result&)> on_progress;
  Value extra;
};

// Each names one handler of the client that returned it, also after that has reconnected. Dropping
// one changes nothing.
enum class Subscription : std::uint64_t {};
enum class Registration : std::uint64_t {};

// A method waits for the router's answer unless it says otherwise. It throws Error if the router
// refuses or the session has ended.
class Client {
 public:
  // Joins a realm at a ws://, wss://, tcp://, tls:// or unix:// URL. See also Router::connect.
  static Client connect(std::string_view url, ClientOptions options = {});

  class Impl;
  explicit Client(std::shared_ptr<Impl> impl);
  Client(Client&&) noexcept;
  Client& operator=(Client&&) noexcept;
  // Leaves.
  ~Client();

  // Of the latest session, if the client reconnects.
  std::uint64_t session_id() const;
  bool is_joined() const;
  // Whether the router had kept events under the client's `resume_id` when this session began.
  bool resumed() const;

  // The handler may run before this returns.
  Subscription subscribe(std::string_view topic, std::function<void(const Event&)> handler,
                         const SubscribeOptions& options = {});
  // Subscribes to spillway.session.on_gap.
  Subscription on_gap(std::function<void(const Gap&)> handler);
  // The handler is not called again once this returns.
  void unsubscribe(Subscription subscription);

  // With `acknowledge`, returns the publication's id. Without, it returns zero, and waits only
  // while the router is not reading.
  std::uint64_t publish(std::string_view topic, const Value& args = {}, const Value& kwargs = {},
                        const PublishOptions& options = {});
  // Asks for an acknowledgement, which has the publication's id, and does not wait for it. With
  // `max_in_flight` under way, it first waits for the oldest.
  PendingAck<std::uint64_t> publish_async(std::string_view topic, const Value& args = {},
                                          const Value& kwargs = {},
                                          const PublishOptions& options = {});
  // Waits for the answer to every publish_async and Streams::append_async so far. Then it throws
  // the first of their errors since the last flush, if there is one.
  void flush();

  // If the handler throws an Error, the caller gets it.
  Registration register_procedure(std::string_view procedure,
                                  std::function<void(const Invocation&)> handler,
                                  const RegisterOptions& options = {});
  void unregister(Registration registration);

  Result call(std::string_view procedure, const Value& args = {}, const Value& kwargs = {},
              const CallOptions& options = {});
  // Does not wait for the result.
  PendingCall call_async(std::string_view procedure, const Value& args = {},
                         const Value& kwargs = {}, const CallOptions& options = {});

  // Has the router offer this client the topics that match `pattern` and have subscribers.
  Provider provide(std::string_view pattern, std::function<void(const Offer&)> handler,
                   ProvideOptions options = {});

  // Ends the session once the router has what was published. No handler starts after it returns,
  // and outside a handler it waits for the one that is running.
  void leave() noexcept;

 private:
  Impl& impl() const;

  std::shared_ptr<Impl> impl_;
};

}  // namespace spillway
