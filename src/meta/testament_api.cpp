#include "meta/testament_api.hpp"

#include "policy/log.hpp"
#include "realm/forwarded_options.hpp"

namespace spillway::meta {
namespace {

// What a testament costs beside its bytes, so that many tiny ones reach the limit too.
constexpr std::size_t kTestamentCost = 200;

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

TestamentApi::Bucket* TestamentApi::bucket_of(const realm::ProcedureCall& call) {
  const auto scope = call.get<std::string>("scope", "destroyed");
  if (scope == "detached") return &buckets_[call.caller.id].front();
  if (scope == "destroyed") return &buckets_[call.caller.id].back();
  call.reply.refuse({realm::error::kInvalidArgument, "scope must be detached or destroyed"});
  return nullptr;
}

void TestamentApi::add(const realm::ProcedureCall& call) {
  auto topic = call.get<std::string>("topic");
  if (!call.permits(realm::Action::publish, topic)) return;
  Bucket* bucket = bucket_of(call);
  if (bucket == nullptr) return;
  // Now, while there is somebody to tell.
  Value options = call.get("publish_options", Value());
  if (const auto audience = realm::check_publish_options(options); !audience) {
    return call.reply.refuse(audience.error());
  }

  const std::size_t bytes = kTestamentCost + call.payload.args.size() + call.payload.kwargs.size();
  const auto& both = buckets_[call.caller.id];
  if (both.front().bytes + both.back().bytes + bytes > realm_.limits().max_testaments) {
    return call.reply.refuse(
        {realm::error::kLimitExceeded, fmt::format("a session may have {} bytes of testaments "
                                                   "(max_testaments)",
                                                   realm_.limits().max_testaments)});
  }
  bucket->bytes += bytes;
  bucket->testaments.push_back(
      {std::move(topic),
       wamp::OwnedPayload::from(call.get("args", Value()), call.get("kwargs", Value())).value(),
       std::move(options)});
  call.reply.done();
}

void TestamentApi::flush(const realm::ProcedureCall& call) {
  Bucket* bucket = bucket_of(call);
  if (bucket == nullptr) return;
  *bucket = {};
  call.reply.done();
}

void TestamentApi::on_leave(realm::Session& session) {
  const auto left = buckets_.extract(session.id);
  if (left.empty()) return;
  for (const Bucket& bucket : left.mapped()) {
    for (const Testament& testament : bucket.testaments) {
      const auto refusal =
          session.may(realm::Action::publish, testament.topic)
              ? realm_.broker().publish(
                    session, {{}, testament.options, testament.topic, testament.payload.view()})
              : realm::Refusal{realm::error::kNotAuthorized, "its role has lost the right"};
      if (!refusal) continue;
      spdlog::warn("realm {}: a testament of session {} on {} was not published: {}",
                   realm_.settings().name, number(session.id), quote(testament.topic),
                   refusal->message);
    }
  }
}

}  // namespace spillway::meta
