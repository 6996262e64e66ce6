#include "webhooks/local_session.hpp"

#include "wamp/codec/decoder.hpp"
#include "wamp/codec/transcode.hpp"

namespace spillway::webhooks {
namespace {

// The realm wraps a payload that was within `max_nesting` in a few more levels.
constexpr std::size_t kWrappingLevels = 8;

Value first_argument(const wamp::Payload& payload) {
  const auto arguments = wamp::to_arguments(payload);
  return arguments && !arguments->args.empty() ? arguments->args.front() : Value{};
}

}  // namespace

LocalSession::LocalSession(realm::Realm& realm, Handlers handlers)
    : realm_(realm),
      handlers_(std::move(handlers)),
      timer_(realm.timers(), [this] { run_deferred(); }) {}

void LocalSession::open(const std::string& authid) {
  last_request_ = 0;
  is_paused_ = false;
  const SessionId id = realm_.open(*this);
  id_ = id;
  const Value roles{{"subscriber", Value::object()}, {"caller", Value::object()}};
  wamp::Message hello = wamp::Hello{realm_.settings().name, {{"authid", authid}, {"roles", roles}}};
  realm_.receive(id, hello);
}

void LocalSession::disconnect() {
  if (const auto id = std::exchange(id_, std::nullopt)) realm_.on_disconnect(*id);
  calls_.clear();
}

void LocalSession::subscribe(std::string_view topic) {
  if (!id_) return;
  wamp::Message message = wamp::Subscribe{RequestId{++last_request_}, {}, topic};
  realm_.receive(*id_, message);
}

void LocalSession::call(std::string_view procedure, const Value& kwargs, OnResult on_result) {
  if (!id_) return;
  const RequestId request{++last_request_};
  if (on_result) calls_.emplace(request, std::move(on_result));
  const wamp::OwnedPayload payload = wamp::OwnedPayload::from({}, kwargs).value();
  wamp::Message message = wamp::Call{request, {}, procedure, payload.view()};
  realm_.receive(*id_, message);
}

void LocalSession::send(const FrameRef& frame) {
  defer([this, whole = frame->flattened()] { handle(*whole); });
}

void LocalSession::report_backlog(std::function<void(const policy::BacklogReport&)> callback) {
  defer([callback = std::move(callback)] { callback({}); });
}

void LocalSession::close(policy::CloseRequest request) {
  defer([this, reason = std::move(request.reason)] {
    calls_.clear();
    if (std::exchange(id_, std::nullopt)) handlers_.on_close(reason);
  });
}

void LocalSession::defer(std::function<void()> task) {
  deferred_.push_back(std::move(task));
  if (!timer_.running()) timer_.start({});
}

void LocalSession::run_deferred() {
  for (const auto& task : std::exchange(deferred_, {})) task();
}

void LocalSession::handle(const Frame& frame) {
  if (!id_ || frame.is_loss_marker()) return;
  wamp::Decoder decoder(realm_.limits().max_nesting + kWrappingLevels);
  const auto message = decoder.decode(info_.serializer, frame.bytes());
  if (!message) return;  // a delivery then times out, and ends as a dead letter
  if (const auto* event = std::get_if<wamp::Event>(&*message)) {
    wamp::for_each_item(info_.serializer, event->payload.args, [&](auto /*key*/, auto json) {
      handlers_.on_event(frame.label().pattern, json);
      return false;
    });
  } else if (const auto* result = std::get_if<wamp::Result>(&*message)) {
    answer(result->request, first_argument(result->payload));
  } else if (const auto* error = std::get_if<wamp::Error>(&*message)) {
    const Value text = first_argument(error->payload);
    answer(error->request,
           Failure{text.is_string() ? text.get<std::string>() : std::string(error->error)});
  }
}

void LocalSession::answer(RequestId request, const Expected<Value>& result) {
  if (const auto call = calls_.extract(request)) call.mapped()(result);
}

}  // namespace spillway::webhooks
