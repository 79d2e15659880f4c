#pragma once

#include "oracle/checker/rewrites/contents.h"
#include "oracle/checker/traces/capture.h"

namespace fuseproof::checker::traces {

/// Runs a trace on terms. Executions that share their `Contents` get one id for one term.
class Execution {
 public:
  enum class Passing : uint8_t { ByValue, Shared };

  /// How this execution came to compute a leaf.
  struct Origin {
    const Statement* statement = nullptr;
    std::vector<bool> reads_sensitively;  ///< It has one entry for each operand of the leaf.
  };

  Execution(const Run& run, const Trace& trace, Contents& contents, Passing passing = Passing::ByValue);

  const std::vector<Statement>& statements() const { return trace_.statements; }

  /// Returns the bytes that the view has at exit.
  TensorBytes bytes_of(const View& view) const;
  bool is_sensitive(const View& view) const { return sensitive_.contains(places_[view.storage]); }
  Lines lines_writing(const View& view) const;
  /// Returns null for a term that is not a leaf of this execution's statements.
  const Origin* origin_of(ContentId id) const;

 private:
  void apply(const Statement& statement);
  void store(const View& view, TensorBytes bytes);

  const Trace& trace_;
  Contents& contents_;
  std::vector<size_t> places_;  ///< Each storage is itself, unless it has been passed another to share.
  std::vector<ContentId> memory_;
  std::vector<const Statement*> last_writers_;
  std::set<size_t> sensitive_;
  std::map<ContentId, Origin> origins_;
};

}  // namespace fuseproof::checker::traces
