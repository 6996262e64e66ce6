// The two ways into a stream: a publication on its topics, and spillway.stream.append.
// It belongs to the realm's thread.
#pragma once

#include "meta/streams/context.hpp"

namespace spillway::meta::streams {

class Appends : public realm::Recorder {
 public:
  explicit Appends(Context& context);

  std::string_view stream_of(std::string_view topic) const override;
  void record(const realm::Publication& publication, Session* publisher,
              std::optional<RequestId> acknowledge) override;

 private:
  void append(const ProcedureCall& call);

  Context& context_;
};

}  // namespace spillway::meta::streams
