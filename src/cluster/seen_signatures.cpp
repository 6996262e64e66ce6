#include "cluster/seen_signatures.hpp"

#include <utility>

#include "cluster/names.hpp"
#include "wamp/messages/options.hpp"

namespace spillway::cluster {
namespace {

constexpr std::chrono::milliseconds kSignatureRetryPause{100};
constexpr std::chrono::seconds kSignatureAttemptTimeout{2};
constexpr std::chrono::seconds kFullSubjectRest{5};
constexpr std::size_t kSignatureIdBytes = 16;

nats::StreamSpec signatures_spec(const Settings& settings, SeenSignatures::Capacity capacity) {
  const std::string name = signatures_stream(settings);
  const auto memory = std::chrono::nanoseconds(SeenSignatures::kMemory).count();
  // To discard an old signature would let it be replayed.
  return {name,
          {name + ".*"},
          settings.replicas,
          "signatures",
          1,
          Value{{"max_age", memory},
                {"duplicate_window", memory},
                {"max_bytes", capacity.bytes},
                {"max_msgs_per_subject", capacity.per_signer},
                {"discard", "new"},
                {"discard_new_per_subject", true},
                {"deny_purge", true}}};
}

Failure no_room_for_signature() {
  return {"the cluster remembers as many signed requests as it can"};
}

}  // namespace

SeenSignatures::SeenSignatures(Bus& bus, Timers& timers, const Settings& settings,
                               Capacity capacity)
    : timers_(timers),
      max_pending_(capacity.pending),
      spec_(signatures_spec(settings, capacity)),
      jetstream_(bus, timers) {}

void SeenSignatures::add(std::string_view authid, std::string_view signature, Callback callback) {
  std::string subject = spec_.name + "." + token_of(authid);
  if (full_.contains(subject)) return callback(no_room_for_signature());
  if (pending_ >= max_pending_) return callback(Failure{"too many signed requests wait for NATS"});
  ++pending_;
  Request request{std::move(subject), crypto::to_hex(signature.substr(0, kSignatureIdBytes)),
                  timers_.now() + kTimeout, std::move(callback)};
  has_stream_ ? store(request) : await_stream(std::move(request));
}

void SeenSignatures::await_stream(Request request) {
  waiting_.push_back(std::move(request));
  if (waiting_.size() == 1) retry_.start(kSignatureRetryPause);
}

void SeenSignatures::ensure_stream() {
  jetstream_.ensure_stream(spec_, kSignatureAttemptTimeout,
                           [this](const nats::ApiResult& info) { on_stream(info); });
}

void SeenSignatures::on_stream(const nats::ApiResult& info) {
  has_stream_ = static_cast<bool>(info);
  for (Request& request : std::exchange(waiting_, {})) {
    if (info) {
      store(request);
    } else if (info.error().cause.kind == ClusterError::Kind::refused ||
               timers_.now() >= request.deadline) {
      finish(request, Failure{info.error().cause.message});
    } else {
      await_stream(std::move(request));
    }
  }
}

void SeenSignatures::store(const Request& request) {
  jetstream_.store(
      request.subject, {}, {{"Nats-Msg-Id", request.id}}, kSignatureAttemptTimeout,
      [this, request](const nats::ApiResult& receipt) { on_receipt(request, receipt); });
}

void SeenSignatures::on_receipt(const Request& request, const nats::ApiResult& receipt) {
  if (receipt) return finish(request, !wamp::is_set(*receipt, "duplicate"));
  const nats::ApiError& error = receipt.error();
  if (error.code == nats::kIdInProcess) return finish(request, false);
  if (error.is_full || error.code == nats::kStoreFailed) {
    full_.insert(request.subject);
    if (!rest_.running()) rest_.start(kFullSubjectRest);
    return finish(request, no_room_for_signature());
  }
  // Any other attempt may have been stored, and a second would be taken for its replay.
  const bool is_unsent = error.cause.kind == ClusterError::Kind::unreachable ||
                         error.cause.kind == ClusterError::Kind::no_responders;
  if (!is_unsent || timers_.now() >= request.deadline) {
    return finish(request, Failure{error.cause.message});
  }
  has_stream_ = false;
  await_stream(request);
}

void SeenSignatures::finish(const Request& request, Expected<bool> is_new) {
  --pending_;
  request.callback(std::move(is_new));
}

}  // namespace spillway::cluster
