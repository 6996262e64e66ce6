#include "webhooks/service.hpp"

namespace spillway::webhooks {

Service::Service(Webhook::Context context, const std::vector<Settings>& webhooks)
    : context_(std::move(context)) {
  context_.is_realm_ready = [this, is_ready = std::move(context_.is_realm_ready)] {
    return !is_shutting_down_ && is_ready();
  };
  context_.realm.procedures().add(
      {"spillway.webhook.list", realm::Scope::realm, {}, [this](const realm::ProcedureCall& call) {
         Value entries = Value::array();
         for (const auto& [name, webhook] : running_) entries.push_back(webhook->describe());
         call.reply.result(std::move(entries));
       }});
  reconfigure(webhooks);
}

void Service::reconfigure(const std::vector<Settings>& webhooks) {
  // A realm without webhooks does not pay for one more observer.
  if (!webhooks.empty() && !std::exchange(is_observing_, true)) context_.realm.add_observer(*this);
  std::erase_if(removed_, [](const auto& webhook) { return webhook->is_stopped(); });
  ByQueue earlier = std::exchange(running_, {});
  for (const Settings& settings : webhooks) {
    const ByQueue::key_type name{settings.stream, settings.queue};
    if (auto same = earlier.extract(name)) {
      same.mapped()->reconfigure(settings);
      running_.insert(std::move(same));
    } else {
      running_.emplace(name, std::make_shared<Webhook>(context_, settings));
    }
  }
  for (const auto& [name, webhook] : earlier) {
    webhook->stop();
    removed_.push_back(webhook);
  }
}

void Service::add_metrics(meta::Metrics& metrics) const {
  for (const auto& [name, webhook] : running_) {
    const std::pair<std::string_view, std::string_view> stream{"stream", name.first};
    const std::pair<std::string_view, std::string_view> queue{"queue", name.second};
    const Webhook::Counts& counts = webhook->counts();
    metrics.counter("spillway_webhook_requests_total", "Requests of a webhook that have ended.")
        .add(counts.delivered, {stream, queue, {"outcome", "delivered"}})
        .add(counts.failed - counts.dead, {stream, queue, {"outcome", "retried"}})
        .add(counts.dead, {stream, queue, {"outcome", "dead"}});
    metrics.gauge("spillway_webhook_in_flight", "Requests of a webhook that await their answer.")
        .add(webhook->in_flight(), {stream, queue});
    metrics.gauge("spillway_webhook_joined", "Whether a webhook is a member of its queue.")
        .add(webhook->is_member(), {stream, queue});
  }
}

}  // namespace spillway::webhooks
