#include "meta/testament_api.hpp"

#include "policy/log.hpp"
#include "realm/forwarded_options.hpp"

namespace spillway::meta {
namespace {

// What a testament costs beside its bytes, so that many tiny ones reach the limit too.
constexpr std::size_t kTestamentCost = 200;

using realm::Testament;

// Nothing, with the call refused, if it names no scope.
std::optional<Testament::Scope> scope_in(const realm::ProcedureCall& call) {
  const auto scope = call.get<std::string>("scope", "destroyed");
  if (scope == "detached") return Testament::Scope::detached;
  if (scope == "destroyed") return Testament::Scope::destroyed;
  call.reply.refuse({realm::error::kInvalidArgument, "scope must be detached or destroyed"});
  return std::nullopt;
}

}  // namespace

TestamentApi::TestamentApi(realm::Realm& realm) : realm_(realm) {
  using realm::optional;
  using Type = realm::Parameter::Type;
  realm.procedures().add(
      {"wamp.session.add_testament",
       realm::Scope::own_session,
       {realm::required("topic", Type::text), optional("args", Type::list),
        optional("kwargs", Type::dictionary), optional("publish_options", Type::dictionary),
        optional("scope", Type::text)},
       std::bind_front(&TestamentApi::add, this)});
  realm.procedures().add({"wamp.session.flush_testaments",
                          realm::Scope::own_session,
                          {optional("scope", Type::text)},
                          std::bind_front(&TestamentApi::flush, this)});
  realm.add_observer(*this);
}

void TestamentApi::add(const realm::ProcedureCall& call) {
  auto topic = call.get<std::string>("topic");
  const auto allow = call.permits(realm::Action::publish, topic);
  if (!allow) return;
  const auto scope = scope_in(call);
  if (!scope) return;
  // Checked now, while there is somebody to tell.
  Value options = call.get("publish_options", Value());
  if (const auto audience = realm::check_publish_options(options); !audience) {
    return call.reply.refuse(audience.error());
  }
  if (allow->disclose) options["disclose_me"] = true;

  const std::size_t bytes = kTestamentCost + call.payload.args.size() + call.payload.kwargs.size();
  auto& both = buckets_[call.caller.id];
  if (both.front().bytes + both.back().bytes + bytes > realm_.limits().max_testaments) {
    return call.reply.refuse(
        {realm::error::kLimitExceeded, fmt::format("a session may have {} bytes of testaments "
                                                   "(max_testaments)",
                                                   realm_.limits().max_testaments)});
  }
  Bucket& bucket = both.at(static_cast<std::size_t>(*scope));
  bucket.bytes += bytes;
  bucket.testaments.push_back(
      {*scope, std::move(topic),
       wamp::OwnedPayload::from(call.get("args", Value()), call.get("kwargs", Value())).value(),
       std::move(options)});
  if (realm::Federation* federation = realm_.federation()) {
    federation->add_testament(call.caller, bucket.testaments.back());
  }
  call.reply.done();
}

void TestamentApi::flush(const realm::ProcedureCall& call) {
  const auto scope = scope_in(call);
  if (!scope) return;
  buckets_[call.caller.id].at(static_cast<std::size_t>(*scope)) = {};
  if (realm::Federation* federation = realm_.federation()) {
    federation->flush_testaments(call.caller, *scope);
  }
  call.reply.done();
}

void TestamentApi::on_leave(realm::Session& session) {
  const auto left = buckets_.extract(session.id);
  if (left.empty()) return;
  for (const Bucket& bucket : left.mapped()) {
    for (const Testament& testament : bucket.testaments) execute(testament, session, realm_);
  }
}

}  // namespace spillway::meta
