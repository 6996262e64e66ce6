// Passes on results in the order that places were taken for them, however they come in, and never
// from inside one of its methods. It belongs to the realm's thread, and must outlive its places.
#pragma once

#include <deque>
#include <memory>

#include "cluster/store/vocabulary.hpp"
#include "policy/timers.hpp"

namespace spillway::cluster::jetstore {

class InOrder {
 public:
  explicit InOrder(Timers& timers) : turn_(timers, [this] { pass_on(); }) {}

  bool empty() const { return places_.empty(); }
  std::size_t bytes() const { return bytes_; }

  // What is returned must be called once. `bytes` count until `answer` has had its turn.
  template <class T>
  Answer<T> reserve(Answer<T> answer, std::size_t bytes = 0) {
    auto place = std::make_unique<Holding<T>>(std::move(answer), kPlaceBytes + bytes);
    const auto fill = [this, holding = place.get()](Expected<T> result) {
      holding->result.emplace(std::move(result));
      holding->filled = true;
      if (holding == places_.front().get()) turn_.start({});
    };
    bytes_ += place->bytes;
    places_.push_back(std::move(place));
    return fill;
  }

  void then(std::function<void()> action) {
    reserve(Done([action = std::move(action)](const auto& /*done*/) { action(); }))(kDone);
  }

  // From now on, results are dropped.
  void mute() { muted_ = true; }

 private:
  static constexpr std::size_t kPlaceBytes = 256;

  struct Place {
    explicit Place(std::size_t held) : bytes(held) {}
    virtual ~Place() = default;
    virtual void pass_on() = 0;

    std::size_t bytes;
    bool filled = false;
  };
  template <class T>
  struct Holding final : Place {
    Holding(Answer<T> to, std::size_t held) : Place(held), answer(std::move(to)) {}
    void pass_on() override { answer(std::move(result.value())); }

    Answer<T> answer;
    std::optional<Expected<T>> result;
  };

  void pass_on() {
    while (!places_.empty() && places_.front()->filled) {
      const std::unique_ptr<Place> place = std::move(places_.front());
      places_.pop_front();
      bytes_ -= place->bytes;
      if (!muted_) place->pass_on();
    }
  }

  std::deque<std::unique_ptr<Place>> places_;
  std::size_t bytes_ = 0;
  bool muted_ = false;
  Timer turn_;
};

}  // namespace spillway::cluster::jetstore
