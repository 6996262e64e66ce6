// What the manual's fragments of C++ take for granted. They are compiled, and never linked.
#pragma once

#include <iostream>
#include <spillway/follower.hpp>
#include <spillway/queue.hpp>
#include <spillway/router.hpp>
#include <spillway/scheduler.hpp>
#include <spillway/schedules.hpp>
#include <spillway/streams.hpp>

extern spillway::Router router;
extern spillway::Client client;
extern spillway::Client other;
extern std::string url;
extern std::string password;

void handler(const spillway::Event& event);
void apply(std::uint64_t sequence, const spillway::Value& args);

struct Exchange {
  bool lists(const std::string& topic);
  void start(const std::string& topic);
  void stop(const std::string& topic);
};
extern Exchange exchange;

struct Accounts {
  bool accepts(const std::string& authid, const std::string& ticket);
};
extern Accounts accounts;
