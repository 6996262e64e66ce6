#include "streams/queues/queue_access.hpp"

#include <utility>

#include "base/log.hpp"
#include "streams/access.hpp"

namespace spillway::streams {

QueueAccess::QueueAccess(Context& context, KnownFilter known_filter)
    : context_(context), known_filter_(std::move(known_filter)) {
  context.realm.add_observer(*this);
}

std::optional<QueueAccess::Found> QueueAccess::check(const ProcedureCall& call,
                                                     const StreamSettings& stream, Use use) {
  const store::QueueName name{stream.name, call.get<std::string>("queue")};
  const Access access = Access::of_caller(call);
  if (!enforce(call, access.to_name_queue(stream, name.queue))) return std::nullopt;
  const auto result = find(call, name);
  if (!result) return std::nullopt;
  // A damaged queue has no filter to check, so the right to the whole stream deletes it.
  if (!*result &&
      (use != Use::deletion || std::holds_alternative<WampError>(access.to_read({stream})))) {
    call.reply.refuse(context_.report(result->error()));
    return std::nullopt;
  }
  std::optional<Found> found = *result ? **result : Found{.exists = true};
  if (!found->exists) return found;

  realm::Decision decision = access.to_read({stream, found->filter});
  // The usual message would name the queue's topics.
  auto* refusal = std::get_if<WampError>(&decision);
  if (refusal != nullptr && refusal->uri == realm::error::kNotAuthorized) {
    refusal->message =
        fmt::format("the role {} has no right to subscribe to the topics of queue {}",
                    quote(call.caller.identity.authrole), quote(name.queue));
  }
  return enforce(call, decision) ? found : std::nullopt;
}

std::optional<Expected<QueueAccess::Found>> QueueAccess::find(const ProcedureCall& call,
                                                              const store::QueueName& name) {
  const std::uint64_t message = call.caller.deferred_dispatched;
  const auto lookup = lookups_.find(call.caller.id);
  if (lookup != lookups_.end() && lookup->second.message == message) {
    call.must_wait = !lookup->second.result;
    return lookup->second.result;
  }
  if (const Filter* filter = known_filter_(name)) return Found{true, *filter};
  lookups_[call.caller.id] = {message};
  ask_store(call.caller.id, message, name, call.has("after"));
  call.must_wait = true;
  return std::nullopt;
}

void QueueAccess::ask_store(SessionId caller, std::uint64_t message, const store::QueueName& name,
                            bool needs_range) {
  const auto done = std::bind_front(&QueueAccess::finish, this, caller, message);
  const auto on_range = [done](const Expected<store::Page>& page) {
    if (!page) return done(page.error());
    done(Found{.retained = page->retained});
  };
  context_.store.find_queue(name, [this, done, stream = name.stream, needs_range, on_range](
                                      const Expected<std::optional<store::QueueSettings>>& queue) {
    if (!queue) return done(queue.error());
    if (*queue) return done(Found{true, (*queue)->filter});
    needs_range ? context_.store.read(stream, {}, on_range) : done(Found{});
  });
}

void QueueAccess::finish(SessionId caller, std::uint64_t message, Expected<Found> result) {
  const auto lookup = lookups_.find(caller);
  if (lookup == lookups_.end() || lookup->second.message != message || context_.stopping) return;
  lookup->second.result = std::move(result);
  context_.realm.retry_deferred(caller);
}

}  // namespace spillway::streams
