// The fixtures of the Store contract suite, which make one request at a time. A back end is a type
// whose open() returns a store over the same data each time. That data starts empty.
#pragma once

#include <doctest/doctest.h>

#include <memory>

#include "store/sqlite/sqlite_store.hpp"
#include "support/scratch_directory.hpp"

namespace spillway::store {

// A back end is a type whose open() gives a store over the same, at first empty, data each time.
struct SqliteBackEnd {
  // Whether append keys expire by the events' times, and not by the back end's own clock.
  static constexpr bool kKeysGoByEventTime = true;
  // How much more than its size an event may count against `max_bytes`.
  static constexpr std::size_t kMaxOverhead = 0;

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
struct StoreFixture {
  // Makes one request, which must succeed, and returns its result.
  template <class T, class... Parameters, class... Arguments>
  T ask(void (Store::*method)(Parameters...), const Arguments&... arguments) {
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
  Page read(const Query& query = {.limit = {100}}) { return ask<Page>(&Store::read, "s", query); }
  void retain(Retention retention) {
    ask<std::monostate>(&Store::configure, "s", StreamDefinition{"t", {}, retention});
  }
  void reopen() {
    store.reset();
    store = back_end.open();
  }

  BackEnd back_end;
  std::unique_ptr<Store> store = back_end.open();
};

}  // namespace spillway::store
