#include "cluster/store/caller.hpp"

#include <utility>

namespace spillway::cluster::jetstore {

Failure failure_of(const nats::ApiError& error) {
  const auto& [kind, message] = error.trouble;
  if (kind == Trouble::Kind::refused) return {"NATS refuses the store's request: " + message};
  if (kind == Trouble::Kind::unreachable) return {"NATS cannot be used: " + message};
  return {"no quorum of NATS servers has answered: " + message};
}

Expected<Found> found_in(const nats::ApiResult& reply) {
  if (!reply && reply.error().code == nats::kNoSuchMessage) return Found{};
  if (!reply) return failure_of(reply.error());
  const Value& message = nats::object_at(*reply, "message");
  return Found{{nats::number_at(message, "seq"), message.value("subject", ""),
                nats::stored_data(*reply).value_or(""), nats::stored_id(*reply)}};
}

Caller::Caller(Bus& connection, Timers& realm_timers)
    : bus(connection), timers(realm_timers), once(bus, timers), next_retry_(timers, [this] {
        for (const auto& retry : std::exchange(retries_, {})) retry();
      }) {}

void Caller::persist(const Attempt& attempt, nats::ApiAnswer answer) {
  persist_since(timers.now(), attempt, std::move(answer));
}

void Caller::persist_since(Instant start, const Attempt& attempt, nats::ApiAnswer answer) {
  attempt([this, start, attempt, answer = std::move(answer)](nats::ApiResult result) {
    if (result) patience_.renew();
    if (result || result.error().trouble.kind == Trouble::Kind::refused ||
        patience_.has_ended(timers.now() - start, bus)) {
      return answer(std::move(result));
    }
    retries_.emplace_back([=, this] { persist_since(start, attempt, answer); });
    if (!next_retry_.running()) next_retry_.start(kTryAgainAfter);
  });
}

void Caller::call(const std::string& api, const Value& body, Answer<Value> answer) {
  persist(
      [=, this](nats::ApiAnswer then) { once.call(api, body, kAttemptTimeout, std::move(then)); },
      [answer = std::move(answer)](nats::ApiResult result) {
        if (!result) return answer(failure_of(result.error()));
        answer(Expected<Value>(std::move(*result)));
      });
}

void Caller::get(const std::string& stream, const Value& query, Answer<Found> answer) {
  persist(
      [=, this](nats::ApiAnswer then) {
        once.call("STREAM.MSG.GET." + stream, query, kAttemptTimeout, std::move(then));
      },
      [answer = std::move(answer)](const nats::ApiResult& reply) { answer(found_in(reply)); });
}

void Caller::get_all(const std::string& stream, const std::vector<Value>& queries,
                     Answer<std::vector<Found>> answer) {
  struct Gathering {
    std::vector<Found> found;
    std::size_t open;
    Answer<std::vector<Found>> answer;
    std::optional<Failure> failure;
  };
  const auto all = std::make_shared<Gathering>(
      Gathering{std::vector<Found>(queries.size()), queries.size(), std::move(answer)});
  for (std::size_t i = 0; i < queries.size(); ++i) {
    get(stream, queries[i], [all, i](Expected<Found> found) {
      if (found) all->found[i] = std::move(*found);
      if (!found) all->failure = found.error();
      if (--all->open > 0) return;
      if (all->failure) return all->answer(*all->failure);
      all->answer(std::move(all->found));
    });
  }
}

}  // namespace spillway::cluster::jetstore
