#include "resume/request.hpp"

#include "base/crypto.hpp"
#include "base/log.hpp"
#include "wamp/messages/options.hpp"

namespace spillway::resume {
namespace {

constexpr std::size_t kMaxIdBytes = 128;
constexpr std::size_t kMinAnonymousIdBytes = 16;

Value id_of(const realm::Session& session, const Value& hello) {
  const Value& in_hello = wamp::member(wamp::member(hello, "authextra"), "resume");
  const auto& in_url = session.peer.info().resume_id;
  return in_hello.is_null() && in_url ? Value(*in_url) : in_hello;
}

// An in-process client cannot lose its connection, and an HTTP request must not take over the state
// of its user's WebSocket.
bool can_resume(const realm::Session& session, const Settings& settings) {
  const std::string_view transport = session.peer.info().transport;
  return settings.is_enabled() && transport != "inprocess" && transport != "http";
}

realm::WampError invalid(std::string cause) {
  return {realm::error::kInvalidArgument, std::move(cause)};
}

// No error repeats the ID, which may be a secret.
std::optional<realm::WampError> check_id(const Value& id, bool is_anonymous) {
  if (!id.is_string()) return invalid("authextra.resume must be a string");
  const std::size_t size = id.get_ref<const std::string&>().size();
  if (size > kMaxIdBytes) {
    return invalid(fmt::format("the resume ID is too long: it has {} bytes, and may have {}", size,
                               kMaxIdBytes));
  }
  if (!is_anonymous || size >= kMinAnonymousIdBytes) return std::nullopt;
  return invalid(fmt::format(
      "the resume ID is too short: it has {} bytes, and an anonymous client's needs {}, so that "
      "nobody can guess it. Every client is anonymous in a realm without users or roles",
      size, kMinAnonymousIdBytes));
}

}  // namespace

bool may_request(const realm::Session& session, const Value& hello, const Settings& settings) {
  return can_resume(session, settings) &&
         (!settings.roles.empty() || !id_of(session, hello).is_null());
}

Expected<std::optional<Request>, realm::WampError> read_request(const realm::Session& session,
                                                                const Value& hello,
                                                                const Settings& settings) {
  const realm::Identity& who = session.identity;
  Value id = id_of(session, hello);
  if (id.is_null() && !who.is_anonymous() && settings.roles.contains(who.authrole)) id = "";
  if (id.is_null() || !can_resume(session, settings)) return std::optional<Request>();
  if (auto refusal = check_id(id, who.is_anonymous())) return std::move(*refusal);

  // The length keeps one user's authid and ID from spelling another's.
  const std::string owner =
      who.is_anonymous() ? "anonymous:" : fmt::format("{}:{}", who.authid.size(), who.authid);
  Request request{Key::from(crypto::sha256(owner + id.get<std::string>()))};
  if (const Value* after = wamp::find(wamp::member(hello, "authextra"), "resume_after")) {
    const auto publication = wamp::as_uint(*after);
    if (!publication) return invalid("authextra.resume_after must be a publication id");
    if (*publication != 0) request.after = PublicationId{*publication};
  }
  return std::optional(request);
}

}  // namespace spillway::resume
