#include "streams/queues/delivery_api.hpp"

#include <set>

#include "base/log.hpp"
#include "wamp/messages/options.hpp"

namespace spillway::streams {
namespace {

WampError expired(DeliveryId delivery) {
  return {kDeliveryExpired,
          fmt::format("this session does not hold delivery {}: it was settled, or it timed out",
                      number(delivery))};
}

// The first argument may itself be a list of delivery ids.
std::optional<std::set<DeliveryId>> deliveries_in(const ProcedureCall& call) {
  Value given = call.get("rest", Value::array());
  const Value& first = call.arguments.at("delivery");
  for (const Value& item : first.is_array() ? first : Value::array({first})) given.push_back(item);
  std::set<DeliveryId> deliveries;
  for (const Value& item : given) {
    const auto id = wamp::as_uint(item);
    if (!id) return std::nullopt;
    deliveries.insert(DeliveryId{*id});
  }
  return deliveries;
}

// Null unless the caller holds the delivery.
Queue* queue_of(const Queue::DeliveryIndex& index, DeliveryId delivery, const Session& caller) {
  const auto found = index.find(delivery);
  if (found == index.end()) return nullptr;
  return found->second->is_held_by(delivery, caller.id) ? found->second : nullptr;
}

void ack(Context& context, const Queue::DeliveryIndex& index, const ProcedureCall& call) {
  const auto deliveries = deliveries_in(call);
  if (!call.check(deliveries && !deliveries->empty(), "ack takes one or more delivery ids")) return;
  // An expired delivery does not prevent the others from being acknowledged.
  const auto refusal = std::make_shared<std::optional<WampError>>();
  std::map<Queue*, std::vector<DeliveryId>> held;
  for (const DeliveryId delivery : *deliveries) {
    if (Queue* queue = queue_of(index, delivery, call.caller)) {
      held[queue].push_back(delivery);
    } else {
      *refusal = expired(delivery);
    }
  }
  if (held.empty()) return call.reply.refuse(refusal->value());
  const auto remaining = std::make_shared<std::size_t>(held.size());
  const auto on_settled = [&context, refusal, remaining, reply = call.reply](const auto& result) {
    if (!result) *refusal = context.report(result.error());
    if (--*remaining == 0) *refusal ? reply.refuse(**refusal) : reply.done();
  };
  for (const auto& [queue, ids] : held) {
    queue->settle(ids, Settlement::Kind::finish, {},
                  context.as_call<std::monostate>(call.caller.id, on_settled));
  }
}

void retry(Context& context, const Queue::DeliveryIndex& index, const ProcedureCall& call) {
  const auto delivery = call.get<DeliveryId>("delivery");
  Queue* queue = queue_of(index, delivery, call.caller);
  if (queue == nullptr) return call.reply.refuse(expired(delivery));
  const Milliseconds delay{call.get<std::int64_t>("delay_ms", 0)};
  queue->settle(
      {delivery}, Settlement::Kind::retry, delay == Milliseconds{} ? Time{} : context.now() + delay,
      context.on_call<std::monostate>(call.caller.id, call.reply,
                                      [reply = call.reply](std::monostate) { reply.done(); }));
}

void touch(const Queue::DeliveryIndex& index, const ProcedureCall& call) {
  const auto delivery = call.get<DeliveryId>("delivery");
  Queue* queue = queue_of(index, delivery, call.caller);
  if (queue == nullptr) return call.reply.refuse(expired(delivery));
  queue->touch(delivery);
  call.reply.done();
}

}  // namespace

void add_delivery_api(Context& context, const Queue::DeliveryIndex& delivery_index) {
  const auto delivery = required("delivery", Type::count);
  context.add_procedure(
      {.uri = "spillway.queue.ack",
       .scope = Scope::own_session,
       .parameters = {required("delivery", Type::any)},
       .handler = std::bind_front(ack, std::ref(context), std::cref(delivery_index)),
       .variadic = true});
  context.add_procedure({"spillway.queue.retry",
                         Scope::own_session,
                         {delivery, optional("delay_ms", Type::count).within(0, kMaxDelayMs)},
                         std::bind_front(retry, std::ref(context), std::cref(delivery_index))});
  context.add_procedure({"spillway.queue.touch",
                         Scope::own_session,
                         {delivery},
                         std::bind_front(touch, std::cref(delivery_index))});
}

}  // namespace spillway::streams
