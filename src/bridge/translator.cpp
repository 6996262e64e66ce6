#include "bridge/translator.hpp"

#include <algorithm>
#include <utility>

#include "base/log.hpp"
#include "bridge/request_rules.hpp"
#include "realm/wamp_error.hpp"
#include "transports/io/input_account.hpp"
#include "transports/listener.hpp"
#include "transports/proxy/proxy_header.hpp"
#include "wamp/codec/decoder.hpp"
#include "wamp/codec/value_handler.hpp"
#include "wamp/messages/options.hpp"

namespace spillway::bridge {
namespace {

constexpr std::string_view kTimeout = "wamp.error.timeout";

Refusal over_limit(std::string cause) {
  return {Status::too_many_requests, std::string(realm::error::kLimitExceeded), std::move(cause)};
}

long milliseconds_in(Duration duration) {
  return std::chrono::duration_cast<std::chrono::milliseconds>(duration).count();
}

}  // namespace

Translator::Translator(SharedState& shared, transports::HttpSocket& socket, Instant now)
    : shared_(shared),
      socket_(socket),
      reader_(shared.limits.max_message),
      deadline_(now + shared.limits.hello_timeout),
      began_(now),
      claim_{.address = socket.address} {
  read_head(now);
}

void Translator::add_input(std::string_view bytes) {
  socket_.input.append(bytes);
  is_starved_ = false;
}

std::size_t Translator::held_bytes() const {
  // A signed login has a copy of the body.
  const std::size_t copies = signed_ && state_ == State::login ? 2 : 1;
  return socket_.input.size() + copies * exchange_.held_bytes();
}

std::size_t Translator::request_size() const {
  if (state_ != State::body) return held_bytes();
  return head().content_length.value_or(limits().max_message);
}

bool Translator::has_work() const {
  if (state_ == State::login) return !login_message_.empty();
  if (state_ == State::exchange) return exchange_.has_message() && !is_throttled_;
  return state_ <= State::body && !is_starved_;
}

std::optional<std::string> Translator::next_message(Instant now) {
  while (has_work() && output_.empty()) {
    if (state_ == State::head) {
      read_head(now);
    } else if (state_ == State::body) {
      read_body(now);
    } else if (state_ == State::login) {
      return std::exchange(login_message_, {});
    } else if (pass_rate_limit(now)) {
      deadline_ = now + answer_timeout() + exchange_.timeout();
      return exchange_.take_message();
    }
  }
  return std::nullopt;
}

transports::OriginRule Translator::origin_rule() const {
  const auto& patterns = socket_.settings->origins;
  return {patterns ? &*patterns : nullptr, socket_.trusts_own_host};
}

void Translator::read_head(Instant now) {
  std::string& input = socket_.input;
  input.erase(0, input.find_first_not_of("\r\n"));  // some clients end a body with a blank line
  is_starved_ = true;
  if (input.empty()) return;
  if (std::exchange(is_idle_, false)) deadline_ = now + limits().hello_timeout;
  const auto size = reader_.read_head(input);
  if (!size) return close(refusal_for(size.error()));
  if (*size == 0) return;

  is_starved_ = false;
  Claim claim = claim_of_request();
  if (std::exchange(is_first_, false)) {
    claim_ = std::move(claim);
    if (claim_.signer) signed_ = std::make_shared<policy::SignedRequest>();
  } else if (!transports::is_for_bridge(head().method, head().target) || claim != claim_ ||
             now - began_ >= kMaxSessionAge) {
    state_ = State::hand_back;
    return;
  }
  input.erase(0, *size);
  state_ = State::body;
  accept_head(now);
}

Claim Translator::claim_of_request() const {
  const auto client =
      socket_.is_proxy
          ? transports::forwarded_client(head().forwarded_for, socket_.settings->trusted_proxies)
          : std::nullopt;
  return {transports::query_parameter(head().target, "realm").value_or(""),
          client ? client->text() : socket_.address, head().authorization,
          transports::query_parameter(head().target, "key")};
}

void Translator::accept_head(Instant now) {
  // A proxy's connection counts for a client only while it carries that client's request.
  const std::size_t limit = limits().max_connections_per_address;
  if (limit != 0 && claim_.address != socket_.address &&
      !socket_.slot.count_for(policy::origin_of(claim_.address), limit)) {
    return refuse(over_limit(fmt::format("this address is at its limit of {} connections: see "
                                         "max_connections_per_address",
                                         limit)),
                  now);
  }
  if (const auto refusal = check_head(head(), origin_rule())) return refuse(*refusal, now);
  if (head().method == "OPTIONS") return respond(Status::ok, {}, now);
  if (head().target.find('?') != std::string::npos) {
    auto signature = read_signature(head().target, shared_.wall_time());
    if (!signature) return refuse(signature.error(), now);
    signature_ = std::move(*signature);
  }
  // Only a signature needs the body. Any other login comes first, so a stranger's body is not read.
  has_joined_ || signed_ ? begin_body(now) : begin_login(now);
}

void Translator::begin_body(Instant now) {
  state_ = State::body;
  deadline_ = now + limits().hello_timeout;
  if (head().expects_continue && !reader_.is_done()) output_.append(kContinue);
}

void Translator::read_body(Instant now) {
  transports::InputBuffer& body = exchange_.begin_body();
  const std::size_t before = body.size();
  const auto size = reader_.read_body(socket_.input, body);
  if (!size) return close(refusal_for(size.error()));
  socket_.input.erase(0, *size);
  // Each byte earns time, so a slow link gets a large body through, and a trickle does not.
  const Duration earned = Duration(std::chrono::seconds(1)) * std::int64_t(body.size() - before) /
                          std::int64_t{transports::InputAccount::kMinBytesPerSecond};
  deadline_ = std::min(deadline_ + earned, std::max(deadline_, now + limits().ping_timeout));
  is_starved_ = !reader_.is_done();
  if (is_starved_) return;

  if (socket_.input.capacity() > transports::InputBudget::kAllowance) socket_.input.shrink_to_fit();
  if (signature_) {
    signed_->message = signature_->prefix;
    signed_->message.append(exchange_.body());
    signed_->signature = signature_->digest;
  }
  has_joined_ ? begin_exchange(now) : begin_login(now);
}

void Translator::begin_login(Instant now) {
  auto messages = login_messages(claim_);
  if (!messages) return close(messages.error());
  login_message_ = std::move(messages->hello);
  authenticate_ = std::move(messages->authenticate);
  state_ = State::login;
  deadline_ = now + limits().hello_timeout + answer_timeout();  // the realm's own comes first
}

void Translator::on_message(std::string_view json, Instant now) {
  // The worker's decoder is busy whenever the realm answers at once.
  thread_local wamp::Decoder decoder(wamp::kMaxDepth);
  const Expected<wamp::Message> message = decoder.decode(Serializer::json, json);
  if (!message) {
    return close({Status::unavailable, std::string(realm::error::kUnrepresentable),
                  "the answer is unreadable: " + message.error().message});
  }
  if (state_ == State::exchange) {
    exchange_.on_answer(*message);
    if (exchange_.is_answered()) respond(Status::ok, exchange_.take_response(), now);
  } else if (state_ == State::login && std::holds_alternative<wamp::Challenge>(*message)) {
    login_message_ = std::exchange(authenticate_, {});
  } else if (state_ == State::login && std::holds_alternative<wamp::Welcome>(*message)) {
    on_welcome(std::get<wamp::Welcome>(*message), now);
  }
}

void Translator::on_welcome(const wamp::Welcome& welcome, Instant now) {
  has_joined_ = true;
  const auto text = [&](std::string_view key) { return wamp::text_at(welcome.details, key); };
  const std::string who =
      text("authmethod") == "anonymous" ? policy::origin_of(claim_.address) : text("authid");
  realm_ = text("realm");
  rate_key_ = Value::array({realm_, text("authrole"), who}).dump();
  if (!signed_) return begin_body(now);
  // A realm without users admits everybody, and has no key to check.
  if (!signed_->key.empty()) signer_ = crypto::hmac_sha256(signed_->key, signature_->authid);
  begin_exchange(now);
}

std::optional<Refusal> Translator::check_signature() {
  const bool is_signed = signer_.empty() || signed_->verify(std::string(signed_->key));
  std::string().swap(signed_->message);
  if (!is_signed) return denied("the signature does not fit the request");
  if (signer_.empty()) return std::nullopt;
  return refusal_for(shared_.replays.admit(signer_, signature_->timestamp, signature_->digest,
                                           shared_.wall_time()));
}

void Translator::begin_exchange(Instant now) {
  // Closing sends the next guess through the realm's login, which counts failures.
  if (const auto refusal = signed_ ? check_signature() : std::nullopt) return close(*refusal);
  if (rate_limit_.is_set() && shared_.rates.paid_at(rate_key_) > now + limits().hello_timeout) {
    return refuse(over_limit("this login is far past its rate: see rate_limit"), now);
  }
  const bool is_call = transports::path_of(head().target) == transports::kCallPath;
  if (const auto failure = exchange_.start(is_call ? Route::call : Route::publish,
                                           head().idempotency_key, limits().max_nesting)) {
    return refuse(bad_request(failure->message), now);
  }
  state_ = State::exchange;
  if (exchange_.is_answered()) return respond(Status::ok, exchange_.take_response(), now);
  if (signer_.empty() || !shared_.admit_in_cluster) return;
  state_ = State::verdict;
  deadline_ = now + answer_timeout();
  for_cluster_ = {realm_, signature_->authid, signature_->digest};
}

void Translator::on_cluster_verdict(const Expected<bool>& is_new) {
  if (state_ != State::verdict) return;
  if (!is_new) {
    return close({Status::unavailable, std::string(realm::error::kUnavailable),
                  "a replay cannot be ruled out, so sign the request anew and try again: " +
                      is_new.error().message});
  }
  if (!*is_new) return close(*refusal_for(ReplayGuard::Verdict::replayed));
  state_ = State::exchange;
}

bool Translator::pass_rate_limit(Instant now) {
  if (std::exchange(is_charged_, false) || !rate_limit_.is_set()) return true;
  const Instant allowed = shared_.rates.charge(rate_key_, rate_limit_, exchange_.next_size(), now);
  if (allowed <= now) return true;
  is_charged_ = is_throttled_ = true;
  deadline_ = allowed;
  rate_delay_ += allowed - now;
  return false;
}

void Translator::postpone(Instant now) {
  if (!is_throttled_) deadline_ = std::max(deadline_, now + limits().hello_timeout);
}

void Translator::on_deadline(Instant now) {
  if (std::exchange(is_throttled_, false)) return postpone(now);
  if (state_ <= State::body) {
    return close({Status::request_timeout, std::string(kTimeout),
                  "the request did not arrive in time: see hello_timeout"});
  }
  close({Status::gateway_timeout, std::string(kTimeout),
         fmt::format("no answer came within {} ms",
                     milliseconds_in(answer_timeout() + exchange_.timeout()))});
}

void Translator::respond(Status status, std::string_view body, Instant now) {
  const transports::RequestHead& request = head();
  const bool keep_alive = state_ != State::closing && request.keep_alive && reader_.is_done() &&
                          request.method != "HEAD";
  const bool is_listed = request.origin && socket_.settings->origins &&
                         origin_rule().allows(*request.origin, request.host);
  append_response(output_, status, body,
                  {.keep_alive = keep_alive,
                   .is_from_page = request.origin.has_value(),
                   .allowed_origin = is_listed ? std::string_view(*request.origin) : "",
                   .is_preflight = request.method == "OPTIONS"});
  exchange_.clear();
  if (socket_.is_proxy && socket_.slot) socket_.slot.uncount_origin();
  state_ = keep_alive ? State::head : State::closing;
  is_idle_ = true;
  is_starved_ = socket_.input.empty();
  deadline_ = now + answer_timeout() + limits().hello_timeout;
}

void Translator::refuse(const Refusal& refusal, Instant now) {
  spdlog::debug("refused a request from {}: {}", claim_.address, refusal.cause);
  respond(refusal.status, error_body(refusal), now);
}

void Translator::close(const Refusal& refusal) {
  const State state = std::exchange(state_, State::closing);
  const bool is_unanswered = state != State::head || !socket_.input.empty();
  // A 401 would tell the client that nothing has happened, as when a token expires during a call.
  const bool may_have_acted = state == State::exchange && refusal.status == Status::unauthorized;
  if (state != State::closing && is_unanswered) {
    refuse({may_have_acted ? Status::unavailable : refusal.status, refusal.error, refusal.cause},
           {});
  }
  std::string().swap(socket_.input);
}

}  // namespace spillway::bridge
