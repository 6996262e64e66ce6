#include "cluster/store/retrying_requester.hpp"

#include <utility>

namespace spillway::cluster::jetstore {

Failure failure_of(const nats::ApiError& error) {
  const auto& [kind, message] = error.cause;
  if (error.is_full) return {message};
  if (kind == ClusterError::Kind::refused) return {"NATS refuses the store's request: " + message};
  if (kind == ClusterError::Kind::unreachable) return {"NATS cannot be used: " + message};
  if (error.code != 0) return {"NATS has not carried out the store's request: " + message};
  return {"no quorum of NATS servers has answered: " + message};
}

RetryingRequester::RetryingRequester(Bus& connection, Timers& realm_timers)
    : bus(connection), timers(realm_timers), once(bus, timers), next_retry_(timers, [this] {
        for (const auto& retry : std::exchange(retries_, {})) retry();
      }) {}

void RetryingRequester::retry_since(Instant start, const Attempt& attempt,
                                    nats::ApiCallback callback) {
  attempt([this, start, attempt, callback = std::move(callback)](nats::ApiResult result) {
    if (result) retry_deadline_.reset();
    if (result || result.error().cause.kind == ClusterError::Kind::refused ||
        retry_deadline_.has_expired(timers.now() - start, bus)) {
      return callback(std::move(result));
    }
    retries_.emplace_back([=, this] { retry_since(start, attempt, callback); });
    if (!next_retry_.running()) next_retry_.start(kTryAgainAfter);
  });
}

void RetryingRequester::call(const std::string& api, const Value& body,
                             nats::ApiCallback callback) {
  with_retries(
      [=, this](nats::ApiCallback then) { once.call(api, body, kAttemptTimeout, std::move(then)); },
      std::move(callback));
}

void RetryingRequester::get(const std::string& stream, const Value& query,
                            Callback<Found> callback) {
  call("STREAM.MSG.GET." + stream, query,
       [callback = std::move(callback)](const nats::ApiResult& reply) {
         auto found = nats::found_in(reply);
         found ? callback(std::move(*found)) : callback(failure_of(found.error()));
       });
}

void RetryingRequester::get_all(const std::string& stream, const std::vector<Value>& queries,
                                Callback<std::vector<Found>> callback) {
  struct Gathering {
    std::vector<Found> found;
    std::size_t open;
    Callback<std::vector<Found>> callback;
    std::optional<Failure> failure;
  };
  const auto all = std::make_shared<Gathering>(
      Gathering{std::vector<Found>(queries.size()), queries.size(), std::move(callback)});
  for (std::size_t i = 0; i < queries.size(); ++i) {
    get(stream, queries[i], [all, i](Expected<Found> found) {
      if (found) all->found[i] = std::move(*found);
      if (!found) all->failure = found.error();
      if (--all->open > 0) return;
      if (all->failure) return all->callback(*all->failure);
      all->callback(std::move(all->found));
    });
  }
}

}  // namespace spillway::cluster::jetstore
