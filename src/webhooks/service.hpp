// Runs the webhooks that a realm's configuration names. Owned by the realm's thread.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "meta/metrics.hpp"
#include "webhooks/webhook.hpp"

namespace spillway::webhooks {

class Service : private realm::Observer {
 public:
  Service(Webhook::Context context, const std::vector<Settings>& webhooks);

  void reconfigure(const std::vector<Settings>& webhooks);
  void add_metrics(meta::Metrics& metrics) const;

 private:
  void on_shutdown() override { is_shutting_down_ = true; }

  using ByQueue = std::map<std::pair<std::string, std::string>, std::shared_ptr<Webhook>>;

  Webhook::Context context_;
  bool is_observing_ = false;
  bool is_shutting_down_ = false;
  ByQueue running_;
  std::vector<std::shared_ptr<Webhook>> removed_;  // until their sessions have ended
};

}  // namespace spillway::webhooks
