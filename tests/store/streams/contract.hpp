// What the contract suite needs of a back end, and a way to ask its store one thing at a time.
#pragma once

#include <doctest/doctest.h>

#include <memory>

#include "store/streams/sqlite_store.hpp"
#include "support/scratch_directory.hpp"

namespace spillway::store::streams {

// A back end is a type whose open() gives a store over the same, at first empty, data each time.
struct SqliteBackEnd {
  // Whether a key's two minutes go by the events' times, and not by a clock of the back end's.
  static constexpr bool kKeysGoByEventTime = true;
  // What an event may count for against `max_bytes` beyond its size.
  static constexpr std::size_t kMostOverhead = 0;

  std::unique_ptr<Store> open() {
    return open_sqlite_store(directory, "realm1", false, [](const auto& /*flush() does it*/) {});
  }

  test::ScratchDirectory scratch;
  DataDirectory directory{scratch.path() / "data", false};
};

inline constexpr Time kNoon{std::chrono::days{20'000} + std::chrono::hours{12}};

inline Event numbered(std::uint64_t n, Time time = kNoon, std::size_t padding = 0) {
  const std::string args = "[" + std::to_string(n) + std::string(padding, ' ') + "]";
  return {0, PublicationId{1000 + n}, time, "t", wamp::OwnedPayload({Serializer::json, args})};
}

template <class BackEnd>
struct Subject {
  // The answer to one request, which must not fail.
  template <class T, class... Parameters, class... Arguments>
  T ask(void (Store::*method)(Parameters...), Arguments... arguments) {
    std::optional<Expected<T>> result;
    ((*store).*method)(arguments...,
                       [&](Expected<T> answer) { result.emplace(std::move(answer)); });
    REQUIRE_FALSE(result);
    store->flush();
    const std::string failure = result.value() ? "" : result.value().error().message;
    REQUIRE(failure == "");
    return std::move(*result.value());
  }

  void fill(std::uint64_t count, std::size_t padding = 0) {
    for (std::uint64_t n = 1; n <= count; ++n) {
      store->append("s", numbered(n, kNoon + std::chrono::seconds{n}, padding), {},
                    [](const auto&) {});
    }
    store->flush();
  }
  Page read(Query query = {.most = {100}}) { return ask<Page>(&Store::read, "s", query); }
  void retain(Retention retention) {
    ask<std::monostate>(&Store::configure, "s", Definition{"t", {}, retention});
  }
  void reopen() {
    store.reset();
    store = back_end.open();
  }

  BackEnd back_end;
  std::unique_ptr<Store> store = back_end.open();
};

}  // namespace spillway::store::streams
