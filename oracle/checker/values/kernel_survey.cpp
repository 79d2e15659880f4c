#include "oracle/checker/values/kernel_survey.h"

namespace fuseproof::checker::values {

using kernel::RegId;

KernelSurvey::KernelSurvey(const kernel::Kernel& kernel) : last_reads_(kernel.registers.size()) { survey(kernel.body); }

void KernelSurvey::assign(RegId reg) {
  for (Loop* loop : open_) loop->assigned.insert(reg);
}

void KernelSurvey::survey(const kernel::Body& body) {
  for (const kernel::Statement& statement : body) {
    ++statements_;
    survey(statement);
    const auto* loop = std::get_if<kernel::For>(&statement.content);
    if (loop != nullptr) open_.push_back(&loops_[loop]);
    if (const kernel::Body* inner = body_of(statement)) survey(*inner);
    if (loop == nullptr) continue;
    open_.back()->end = statements_;
    open_.pop_back();
  }
}

void KernelSurvey::survey(const kernel::Statement& statement) {
  const auto& content = statement.content;
  if (const auto* transfer = std::get_if<kernel::Transfer>(&content)) {
    for (RegId lane : transfer->lanes) {
      if (transfer->is_store) last_reads_[lane] = statements_;
      if (!transfer->is_store) assign(lane);
    }
    if (transfer->buffer.kind != kernel::BufferKind::Local) return;
    if (transfer->is_store && transfer->index.is_constant()) stored_together_.insert(transfer->buffer.index);
    if (transfer->is_store || !stored_together_.contains(transfer->buffer.index)) return;
    for (VarId variable : transfer->index.variables()) picking_.insert(variable);
  } else if (const auto* compute = std::get_if<kernel::Compute>(&content)) {
    for (RegId operand : compute->operands) last_reads_[operand] = statements_;
    assign(compute->result);
  } else if (const auto* shuffle = std::get_if<kernel::Shuffle>(&content)) {
    has_shuffles_ = true;
    last_reads_[shuffle->source] = statements_;
    assign(shuffle->result);
  } else if (const auto* constant = std::get_if<kernel::Constant>(&content)) {
    assign(constant->result);
  } else if (const auto* value = std::get_if<kernel::IndexValue>(&content)) {
    assign(value->result);
  } else if (const auto* lookup = std::get_if<kernel::Lookup>(&content)) {
    last_reads_[lookup->source] = statements_;
  }
}

}  // namespace fuseproof::checker::values
