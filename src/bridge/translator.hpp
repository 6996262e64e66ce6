// Makes a connection's HTTP requests look like the messages of one WAMP client, and the realm's
// answers like HTTP responses. So a request has the logins, rights and limits of any session.
//
// It serves one request at a time, and only those with the realm, the address and the credentials
// of the first. For any other, the socket goes back to its listener. It does no I/O, and is owned
// by one thread.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "bridge/exchange.hpp"
#include "bridge/login.hpp"
#include "bridge/shared_state.hpp"
#include "policy/signed_request.hpp"
#include "transports/http/http_socket.hpp"
#include "transports/http/origin.hpp"

namespace spillway::bridge {

class Translator {
 public:
  // A session gets no further request after this time, so that a ticket which an authenticator has
  // withdrawn, and a listener's old settings, do not last as long as a busy connection.
  static constexpr std::chrono::seconds kMaxSessionAge{60};

  enum class State : std::uint8_t {
    head,       // between requests, or inside a head
    body,       // after an accepted head
    login,      // until WELCOME
    verdict,    // until the cluster has ruled out a replay
    exchange,   // until the realm has answered
    hand_back,  // the next request is not for this session
    closing,    // once the output has been sent
  };

  // The socket's input begins with a request's head. Both references must outlive the translator,
  // which never uses the socket's stream.
  Translator(SharedState& shared, transports::HttpSocket& socket, Instant now);

  State state() const { return state_; }
  // Of the first request.
  const std::string& address() const { return claim_.address; }
  const std::shared_ptr<policy::SignedRequest>& signed_request() const { return signed_; }

  void add_input(std::string_view bytes);
  // Whether nothing can happen without more input.
  bool needs_input() const { return is_starved_ && state_ <= State::body; }
  std::size_t held_bytes() const;
  // The most that it can come to hold of the request.
  std::size_t request_size() const;
  bool awaits_call() const { return state_ == State::exchange && exchange_.is_call(); }

  // Whether next_message() has anything to do.
  bool has_work() const;
  // Works until it has a message for the realm, has answered a request, or must wait.
  std::optional<std::string> next_message(Instant now);
  void on_message(std::string_view json, Instant now);
  std::string take_output() { return std::exchange(output_, {}); }

  // Returns each signature once. Its request then waits for on_cluster_verdict().
  std::optional<VerifiedSignature> take_signature() { return std::exchange(for_cluster_, {}); }
  void on_cluster_verdict(const Expected<bool>& is_new);

  void set_rate_limit(const policy::RateLimit& limit) { rate_limit_ = limit; }
  // How long the rate limit has held messages back since the last call.
  Duration take_rate_delay() { return std::exchange(rate_delay_, {}); }

  Instant deadline() const { return deadline_; }
  void on_deadline(Instant now);
  // Time that the router has cost the client does not count against it.
  void postpone(Instant now);

  // Answers the request in progress, if there is one, and ends the connection.
  void close(const Refusal& refusal);

 private:
  const policy::Limits& limits() const { return shared_.limits; }
  const transports::RequestHead& head() const { return reader_.head(); }
  transports::OriginRule origin_rule() const;
  Duration answer_timeout() const { return limits().ping_interval + limits().ping_timeout; }

  void read_head(Instant now);
  Claim claim_of_request() const;
  void accept_head(Instant now);
  void begin_body(Instant now);
  void read_body(Instant now);
  void begin_login(Instant now);
  void on_welcome(const wamp::Welcome& welcome, Instant now);
  std::optional<Refusal> check_signature();
  void begin_exchange(Instant now);
  bool pass_rate_limit(Instant now);
  void respond(Status status, std::string_view body, Instant now);
  void refuse(const Refusal& refusal, Instant now);

  SharedState& shared_;
  transports::HttpSocket& socket_;
  transports::RequestReader reader_;
  Exchange exchange_;
  State state_ = State::head;
  Instant deadline_;
  std::string output_;
  bool is_starved_ = false;
  bool is_idle_ = false;  // nothing of the next request has come
  bool is_first_ = true;
  std::optional<Signature> signature_;  // of the request
  std::optional<VerifiedSignature> for_cluster_;

  const Instant began_;
  Claim claim_;
  std::shared_ptr<policy::SignedRequest> signed_;
  std::string login_message_;  // to be sent now
  std::string authenticate_;
  bool has_joined_ = false;
  std::string realm_;  // as WELCOME names it
  // Tells apart users of one name in several realms. Empty if no signature was verified.
  std::string signer_;

  policy::RateLimit rate_limit_;
  std::string rate_key_;
  bool is_charged_ = false;    // the next message has been counted
  bool is_throttled_ = false;  // until the deadline
  Duration rate_delay_{};
};

}  // namespace spillway::bridge
