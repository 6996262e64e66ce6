#include "meta/testament_api.hpp"

#include "base/log.hpp"
#include "meta/aliases.hpp"
#include "realm/forwarded_options.hpp"

namespace spillway::meta {
namespace {

// Fixed overhead per testament, so that many tiny ones also reach the limit.
constexpr std::size_t kTestamentCost = 200;

using realm::Testament;

// Sends ERROR and returns nullopt if the scope is invalid.
std::optional<Testament::Scope> scope_in(const ProcedureCall& call) {
  const auto scope = call.get<std::string>("scope", "");
  if (scope == "detached") return Testament::Scope::detached;
  if (scope == "destroyed" || scope.empty()) return Testament::Scope::destroyed;
  call.reply.refuse({realm::error::kInvalidArgument, "scope must be detached or destroyed"});
  return std::nullopt;
}

// A client that has resumed usually adds its testaments again, and must not have them twice.
void forget_inherited(Session& session, Testament::Scope scope) {
  if (session.resumable != nullptr && scope == Testament::Scope::destroyed) {
    session.resumable->forget_testaments();
  }
}

}  // namespace

TestamentApi::TestamentApi(Realm& realm) : realm_(realm) {
  realm.procedures().add(
      {"wamp.session.add_testament",
       Scope::own_session,
       {required("topic", Type::text), optional("args", Type::args),
        optional("kwargs", Type::kwargs), optional("publish_options", Type::dictionary),
        optional("scope", Type::text)},
       std::bind_front(&TestamentApi::add, this)});
  realm.procedures().add({"wamp.session.flush_testaments",
                          Scope::own_session,
                          {optional("scope", Type::text)},
                          std::bind_front(&TestamentApi::flush, this)});
  realm.add_observer(*this);
}

void TestamentApi::add(const ProcedureCall& call) {
  auto topic = call.get<std::string>("topic");
  const auto allow = call.permits(realm::Action::publish, topic);
  if (!allow) return;
  const auto scope = scope_in(call);
  if (!scope) return;
  // Validate now, while the session can still get the error.
  Value options = call.get("publish_options", Value());
  if (const auto filter = realm::check_publish_options(options); !filter) {
    return call.reply.refuse(filter.error());
  }
  if (allow->disclose) options["disclose_me"] = true;

  const std::size_t bytes = kTestamentCost + call.payload.size();
  auto& both = buckets_[call.caller.id];
  if (both.front().bytes + both.back().bytes + bytes > realm_.limits().max_testaments) {
    return call.reply.refuse(
        {realm::error::kLimitExceeded, fmt::format("a session may have {} bytes of testaments "
                                                   "(max_testaments)",
                                                   realm_.limits().max_testaments)});
  }
  realm::StateBudget& budget = realm_.state_budget();
  if (!budget.has_room(call.caller, bytes)) return call.reply.refuse(budget.refusal());
  budget.charge(call.caller, bytes);
  forget_inherited(call.caller, *scope);
  Bucket& bucket = both.at(static_cast<std::size_t>(*scope));
  bucket.bytes += bytes;
  bucket.testaments.push_back(
      {*scope, std::move(topic), wamp::OwnedPayload(call.event), std::move(options)});
  if (realm::ClusterHooks* hooks = realm_.cluster_hooks()) {
    hooks->add_testament(call.caller, bucket.testaments.back());
  }
  call.reply.done();
}

void TestamentApi::flush(const ProcedureCall& call) {
  const auto scope = scope_in(call);
  if (!scope) return;
  forget_inherited(call.caller, *scope);
  const Bucket flushed =
      std::exchange(buckets_[call.caller.id].at(static_cast<std::size_t>(*scope)), {});
  realm_.state_budget().release(call.caller, flushed.bytes);
  if (realm::ClusterHooks* hooks = realm_.cluster_hooks()) {
    hooks->flush_testaments(call.caller, *scope);
  }
  call.reply.result(flushed.testaments.size());
}

void TestamentApi::on_leave(realm::Session& session) {
  const auto left = buckets_.extract(session.id);
  if (left.empty()) return;
  // It is still resumable only if it has been parked.
  if (session.resumable != nullptr) {
    Bucket& destroyed = left.mapped().at(static_cast<std::size_t>(Testament::Scope::destroyed));
    // A parked session of a role with an authorizer has no rights to check, so this cannot wait.
    std::vector<Testament> permitted;
    for (Testament& testament : std::exchange(destroyed.testaments, {})) {
      const bool is_permitted = session.may(realm::Action::publish, testament.topic);
      (is_permitted ? permitted : destroyed.testaments).push_back(std::move(testament));
    }
    session.resumable->keep_testaments(std::move(permitted));
  }
  for (const Bucket& bucket : left.mapped()) {
    realm_.state_budget().release(session, bucket.bytes);
    for (const Testament& testament : bucket.testaments) execute(testament, session, realm_);
  }
}

}  // namespace spillway::meta
