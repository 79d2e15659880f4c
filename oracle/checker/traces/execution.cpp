#include "oracle/checker/traces/execution.h"

#include <fmt/core.h>

#include <numeric>

namespace fuseproof::checker::traces {
namespace {

Shape box_of(const View& view) {
  Shape box = view.shape;
  box.push_back(view.element_bytes);
  return box;
}

Affine position_of(const View& view) {
  return Affine(0, view.strides) * view.element_bytes + Affine::of(static_cast<VarId>(view.shape.size())) + view.offset;
}

ContentId at_entry(Contents& contents, const Storage& storage, size_t id) {
  if (!storage.input.empty()) {
    return contents.leaf(
        {.bytes = storage.bytes, .symbol = symbol::Input{id}, .description = storage.input + " as it was passed"});
  }
  if (storage.constant.empty()) return contents.undefined(storage.bytes);
  return contents.leaf(
      {.bytes = storage.bytes, .symbol = symbol::Traced{storage.constant, 0}, .description = "a constant tensor"});
}

}  // namespace

Execution::Execution(const Run& run, const Trace& trace, Contents& contents, Passing passing)
    : trace_(trace),
      contents_(contents),
      places_(run.storages.size()),
      last_writers_(places_.size()),
      sensitive_(trace.sensitive) {
  std::iota(places_.begin(), places_.end(), 0);
  for (size_t id : places_) memory_.push_back(at_entry(contents, run.storages[id], id));
  for (const Statement& statement : trace.statements) {
    if (statement.kind == Statement::Kind::Apply || statement.kind == Statement::Kind::Constant) {
      apply(statement);
    } else {
      const View& from = statement.reads[0];
      const View& to = statement.writes[0];
      if (statement.kind == Statement::Kind::Copy) {
        store(to, bytes_of(from));
      } else if (passing == Passing::Shared) {
        places_[to.storage] = places_[from.storage];
      } else {
        memory_[places_[to.storage]] = memory_[places_[from.storage]];
      }
      if (is_sensitive(from)) sensitive_.insert(places_[to.storage]);
    }
    for (const View& written : statement.writes) {
      if (!statement.lines.empty()) last_writers_[places_[written.storage]] = &statement;
    }
  }
}

TensorBytes Execution::bytes_of(const View& view) const {
  return {box_of(view), {memory_[places_[view.storage]], position_of(view)}};
}

Lines Execution::lines_writing(const View& view) const {
  const Statement* writer = last_writers_[places_[view.storage]];
  return writer == nullptr ? Lines() : writer->lines;
}

const Execution::Origin* Execution::origin_of(ContentId id) const {
  const auto found = origins_.find(id);
  return found == origins_.end() ? nullptr : &found->second;
}

void Execution::apply(const Statement& statement) {
  std::vector<TensorBytes> operands;
  std::vector<bool> is_sensitive_read;
  for (const View& read : statement.reads) {
    if (element_count(read.shape) == 0) continue;
    operands.push_back(bytes_of(read));
    is_sensitive_read.push_back(is_sensitive(read));
  }
  for (size_t result = 0; result < statement.writes.size(); ++result) {
    const View& view = statement.writes[result];
    const Shape box = box_of(view);
    const ContentId leaf = contents_.leaf({.bytes = element_count(box),
                                           .operands = operands,
                                           .symbol = symbol::Traced{statement.function, result},
                                           .element_bytes = view.element_bytes});
    Origin& origin = origins_.try_emplace(leaf, &statement, is_sensitive_read).first->second;
    for (size_t i = 0; i < operands.size(); ++i)
      origin.reads_sensitively[i] = origin.reads_sensitively[i] || is_sensitive_read[i];
    store(view, {box, {leaf, Affine(0, contiguous_strides(box))}});
  }
}

// All the elements along an axis of stride 0 are one, which gets the last of what is written to them.
void Execution::store(const View& view, TensorBytes bytes) {
  for (size_t axis = 0; axis < view.shape.size(); ++axis) {
    if (view.strides[axis] != 0 || bytes.box[axis] <= 1) continue;
    bytes.ref.position += Affine(bytes.ref.position.stride(static_cast<VarId>(axis)) * (bytes.box[axis] - 1));
    bytes.box[axis] = 1;
  }
  ContentId& content = memory_[places_[view.storage]];
  content = contents_.write(content, position_of(view), std::move(bytes));
}

}  // namespace fuseproof::checker::traces
